project: Opstree Redis Operator
version: "00165cb4ac"
sources:
- OT-CONTAINER-KIT/redis-operator/api/redis/v1beta2/redis_types.go
- OT-CONTAINER-KIT/redis-operator/api/rediscluster/v1beta2/rediscluster_types.go
- OT-CONTAINER-KIT/redis-operator/api/redisreplication/v1beta2/redisreplication_types.go
- OT-CONTAINER-KIT/redis-operator/api/redissentinel/v1beta2/redissentinel_types.go
- OT-CONTAINER-KIT/redis-operator/internal/controller/common/skip_reconcile.go
- OT-CONTAINER-KIT/redis-operator/internal/controller/redis/redis_controller.go
rules:
# These two have an empty status, so only what they own tells of their pods. A state counts if there ever is one.
- group: redis.redis.opstreelabs.in
  kinds: [Redis, RedisSentinel]
  awaitRefusal: true
  inProgress: metadata.?annotations[?(kind.lowerAscii() + '.opstreelabs.in/skip-reconcile')].orValue('') == 'true'
  current: status.?state.orValue('Ready') == 'Ready'
# The status names no generation, so its counts are compared with the spec.
- group: redis.redis.opstreelabs.in
  kinds: [RedisCluster]
  inProgress: metadata.?annotations[?'rediscluster.opstreelabs.in/skip-reconcile'].orValue('') == 'true'
  current: >-
    status.?state.orValue('') == 'Ready' &&
    status.?readyLeaderReplicas.orValue(0) == spec.?redisLeader.?replicas.orValue(spec.clusterSize) &&
    status.?readyFollowerReplicas.orValue(0) == spec.?redisFollower.?replicas.orValue(spec.clusterSize)
  quote: [status.reason, status.readyLeaderReplicas, status.readyFollowerReplicas]
# It says only which pod is the master.
- group: redis.redis.opstreelabs.in
  kinds: [RedisReplication]
  inProgress: metadata.?annotations[?'redisreplication.opstreelabs.in/skip-reconcile'].orValue('') == 'true'
  current: status.?masterNode.orValue('') != ''
  quote: [status.masterNode]
deletion:
# Unless `keepAfterDelete` is set, the operator deletes the claims (k8sutils/finalizer.go).
- group: redis.redis.opstreelabs.in
  kinds: [Redis, RedisCluster, RedisReplication]
  holdsData: true
# It only watches the others.
- group: redis.redis.opstreelabs.in
  kinds: [RedisSentinel]
  holdsData: false
---
- about: A single server has no status
  is: Succeeded
  object: {apiVersion: redis.redis.opstreelabs.in/v1beta2, kind: Redis}
- about: Sentinels that are not reconciled
  is: Running
  object: {apiVersion: redis.redis.opstreelabs.in/v1beta2, kind: RedisSentinel,
    metadata: {annotations: {redissentinel.opstreelabs.in/skip-reconcile: "true"}}}
- about: A ready cluster with no followers
  is: Succeeded
  object: {apiVersion: redis.redis.opstreelabs.in/v1beta2, kind: RedisCluster,
    spec: {clusterSize: 3, redisFollower: {replicas: 0}},
    status: {state: Ready, readyLeaderReplicas: 3, readyFollowerReplicas: 0}}
- about: A cluster that is ready at its old size
  is: Running
  object: {apiVersion: redis.redis.opstreelabs.in/v1beta2, kind: RedisCluster, spec: {clusterSize: 4},
    status: {state: Ready, readyLeaderReplicas: 3, readyFollowerReplicas: 3}}
- about: A failed cluster is repaired
  is: Running
  object: {apiVersion: redis.redis.opstreelabs.in/v1beta2, kind: RedisCluster, spec: {clusterSize: 3},
    status: {state: Failed, readyLeaderReplicas: 3, readyFollowerReplicas: 3}}
- about: A cluster that is not reconciled
  is: Running
  object: {apiVersion: redis.redis.opstreelabs.in/v1beta2, kind: RedisCluster,
    metadata: {annotations: {rediscluster.opstreelabs.in/skip-reconcile: "true"}}, spec: {clusterSize: 3},
    status: {state: Ready, readyLeaderReplicas: 3, readyFollowerReplicas: 3}}
- about: A replication that has a master
  is: Succeeded
  object: {apiVersion: redis.redis.opstreelabs.in/v1beta2, kind: RedisReplication, status: {masterNode: cache-0}}
- about: A new replication
  is: Running
  object: {apiVersion: redis.redis.opstreelabs.in/v1beta2, kind: RedisReplication}
- about: A replication that is not reconciled
  is: Running
  object: {apiVersion: redis.redis.opstreelabs.in/v1beta2, kind: RedisReplication,
    metadata: {annotations: {redisreplication.opstreelabs.in/skip-reconcile: "true"}}, status: {masterNode: cache-0}}
