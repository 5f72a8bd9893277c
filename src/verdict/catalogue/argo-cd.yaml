project: Argo CD
version: "0070a14386"
sources:
- argoproj/argo-cd/controller/state.go
- argoproj/argo-cd/controller/appcontroller.go
- argoproj/argo-cd/applicationset/controllers/applicationset_controller.go
rules:
- group: argoproj.io
  kinds: [AppProject]
  onWrite: true
# It names no generation, but status.sync.comparedTo repeats the parts of the spec that the status describes.
# That copy drops empty values and adds some, so each pair is compared both ways with those left out.
# The source that a sourceHydrator stands for is not compared.
# A sync stays Running through its retries. After them, autoSync in appcontroller.go does not try it again.
# Suspended health means that a resource waits for an outside event. A Rollout goes on by itself or when it is promoted,
# whereas a CronJob may be suspended for good.
- group: argoproj.io
  kinds: [Application]
  waiting: >-
    status.?health.?status.orValue('') == 'Suspended' && status.?sync.?status.orValue('') == 'Synced' &&
    status.?resources.orValue([]).exists(r, r.?kind.orValue('') == 'Rollout') &&
    status.?operationState.?phase.orValue('') in ['Running', 'Succeeded']
  inProgress: >-
    status.?operationState.?phase.orValue('') in ['Running', 'Terminating'] ||
    'argocd.argoproj.io/refresh' in metadata.?annotations.orValue({}) ||
    ![status.?sync.?comparedTo.orValue({})].all(seen, [
      size(spec.?sources.orValue([])) > 0 ? [spec.sources, seen.?sources.orValue([])] :
        has(spec.source) ? [[spec.source], [seen.?source.orValue({})]] : [[], []],
      [[spec.?destination.orValue({})], [seen.?destination.orValue({})]],
      [spec.?ignoreDifferences.orValue([]), seen.?ignoreDifferences.orValue([])]
    ].all(pair, size(pair[0]) == size(pair[1]) && pair[0].all(x, pair[1].exists(y, x == y ||
      [[x, y], [y, x]].all(p, p[0].all(k, type(p[0][k]) != map
        ? p[0][k] in ['', false, [], p[1][?k].orValue('')]
        : p[0][k].all(f, [[p[0][k][f], p[1][?k].orValue({})[?f].orValue([])]].all(v,
          v[0] in ['', false, [], {}, v[1]] || k == 'helm' && f == 'parameters' &&
          [v.map(l, l.map(i, [i.?name.orValue(''), i.?value.orValue(''), i.?forceString.orValue(false)]))]
            .all(both, both[0] == both[1])))))))))
  failed: >-
    status.?operationState.?phase.orValue('') in ['Failed', 'Error'] && (
      status.?conditions.orValue([]).exists(c, c.type == 'SyncError' && c.message.startsWith('Failed')) ||
      [status.operationState.?syncResult.orValue({})].all(tried, has(status.sync.comparedTo.sources)
        ? tried.?sources.orValue([]) == status.sync.comparedTo.sources &&
          tried.?revisions.orValue([]) == status.sync.?revisions.orValue([])
        : has(tried.source) && tried.source == status.sync.comparedTo.?source.orValue({}) &&
          tried.?revision.orValue('') == status.sync.?revision.orValue('')))
  current: status.?health.?status.orValue('') == 'Healthy' && status.?sync.?status.orValue('') == 'Synced'
  quote: [status.sync.status, status.health.status, status.operationState.message, status.conditions.0.message]
# It asks for Applications to exist. Each has a verdict of its own, and may be waiting for a manual sync.
- group: argoproj.io
  kinds: [ApplicationSet]
  inProgress: >-
    status.?conditions.orValue([]).exists(c, c.type in ['ErrorOccurred', 'RolloutProgressing'] && c.status == 'True')
  current: status.?conditions.orValue([]).exists(c, c.type == 'ResourcesUpToDate' && c.status == 'True')
deletion:
# It owns its Applications, which by default take all that they deployed with them. An Application needs no entry,
# since its deletion cascades only if it has a finalizer.
- group: argoproj.io
  kinds: [ApplicationSet]
  holdsData: true
---
- about: A project only holds policy
  is: Succeeded
  object: {apiVersion: argoproj.io/v1alpha1, kind: AppProject, spec: {sourceRepos: ["*"]}}
- about: A new Application
  is: Running
  object: {apiVersion: argoproj.io/v1alpha1, kind: Application,
    spec: {source: {repoURL: r, targetRevision: v2}, destination: {name: prod}}}
- about: Synced and healthy, with empty values that the copy of the spec lacks
  is: Succeeded
  object: {apiVersion: argoproj.io/v1alpha1, kind: Application,
    spec: {destination: {name: prod, server: ""},
    source: {repoURL: r, path: "", helm: {skipCrds: false, parameters: [{name: a, value: "1", forceString: false}]}}},
    status: {health: {status: Healthy}, sync: {status: Synced,
    comparedTo: {destination: {name: prod}, source: {repoURL: r, helm: {parameters: [{name: a, value: "1"}]}}}}}}
- about: Several sources, one with an empty value that the copy adds
  is: Succeeded
  object: {apiVersion: argoproj.io/v1alpha1, kind: Application,
    spec: {sources: [{repoURL: a}, {repoURL: b, directory: {recurse: true}}]},
    status: {health: {status: Healthy}, sync: {status: Synced,
    comparedTo: {source: {repoURL: ""}, sources: [{repoURL: a},
    {repoURL: b, directory: {recurse: true, jsonnet: {}}}]}}}}
- about: Synced and healthy describe the previous revision
  is: Running
  object: {apiVersion: argoproj.io/v1alpha1, kind: Application, spec: {source: {repoURL: r, targetRevision: v2}},
    status: {health: {status: Healthy}, sync: {status: Synced, comparedTo: {source: {repoURL: r, targetRevision: v1}}}}}
- about: They describe a Helm parameter that has since been removed
  is: Running
  object: {apiVersion: argoproj.io/v1alpha1, kind: Application, spec: {source: {repoURL: r}},
    status: {health: {status: Healthy}, sync: {status: Synced,
    comparedTo: {source: {repoURL: r, helm: {parameters: [{name: a, value: "1"}]}}}}}}
- about: Automatic sync has given up
  is: Failed
  says: quota exceeded
  object: {apiVersion: argoproj.io/v1alpha1, kind: Application, spec: {source: {repoURL: r, targetRevision: v2}},
    status: {sync: {status: OutOfSync, comparedTo: {source: {repoURL: r, targetRevision: v2}}},
    operationState: {phase: Failed, message: quota exceeded},
    conditions: [{type: SyncError, message: "Failed sync attempt to 9f2c: quota exceeded"}]}}
- about: A hook failed after everything was applied
  is: Failed
  object: {apiVersion: argoproj.io/v1alpha1, kind: Application, spec: {source: {repoURL: r, targetRevision: v2}},
    status: {health: {status: Healthy}, sync: {status: Synced, revision: 9f2c,
    comparedTo: {source: {repoURL: r, targetRevision: v2}}},
    operationState: {phase: Failed, syncResult: {revision: 9f2c, source: {repoURL: r, targetRevision: v2}}}}}
- about: The sync that failed was of an earlier commit
  is: Running
  object: {apiVersion: argoproj.io/v1alpha1, kind: Application, spec: {source: {repoURL: r, targetRevision: v2}},
    status: {sync: {status: OutOfSync, revision: 9f2c, comparedTo: {source: {repoURL: r, targetRevision: v2}}},
    operationState: {phase: Failed, syncResult: {revision: 41ab, source: {repoURL: r, targetRevision: v2}}}}}
- about: A set has generated its Applications
  is: Succeeded
  object: {apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet,
    status: {resources: [{name: a, status: OutOfSync}],
    conditions: [{type: ErrorOccurred, status: "False"},
    {type: ResourcesUpToDate, status: "True", reason: ApplicationSetUpToDate}]}}
- about: A set is retried after an error
  is: Running
  says: no such project
  object: {apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet,
    status: {conditions: [{type: ErrorOccurred, status: "True", reason: ApplicationValidationError,
    message: no such project}]}}
- about: Its canary is in a pause
  is: Running
  object: {apiVersion: argoproj.io/v1alpha1, kind: Application,
    status: {health: {status: Suspended}, sync: {status: Synced}, operationState: {phase: Succeeded},
    resources: [{group: argoproj.io, kind: Rollout, name: web}]}}
# A refresh writes the comparison and the health together, and starts the sync. The end of the sync asks for another
# refresh (appcontroller.go). An Application is not the owner of what it deploys.
- about: A new revision, from a repository that is slow to answer
  noStatusSubresource: true
  object: &application
    apiVersion: argoproj.io/v1alpha1
    kind: Application
    spec: {source: {repoURL: r, targetRevision: v1}, syncPolicy: {automated: {prune: true}}}
    status: {health: {status: Healthy}, operationState: {phase: Succeeded},
      sync: {status: Synced, revision: 41ab, comparedTo: {source: {repoURL: r, targetRevision: v1}}}}
  write: &revision {spec: {source: {targetRevision: v2}}}
  steps:
  - &compared {at: 30, status: {sync: {status: OutOfSync, revision: 9f2c, comparedTo: {source: {targetRevision: v2}}}}}
  - &syncing {at: 31, status: {operationState: {phase: Running,
    syncResult: {revision: 9f2c, source: {repoURL: r, targetRevision: v2}}}}}
  - {at: 33, status: {operationState: {phase: Succeeded}}}
  - {at: 34, status: {sync: {status: Synced}, health: {status: Progressing}}}
  - {at: 70, status: {health: {status: Healthy}}}
  is: Succeeded
  evidence: Status
  within: 0
# A sync stays Running while it is retried (appcontroller.go).
- about: A new revision that the cluster refuses
  noStatusSubresource: true
  object: *application
  write: *revision
  steps:
  - *compared
  - *syncing
  - {at: 33, status: {operationState: {retryCount: 1, message: "quota exceeded. Retrying attempt #1"}}}
  - {at: 340, status: {operationState: {phase: Failed, retryCount: 5, message: quota exceeded (retried 5 times).}}}
  is: Failed
  says: quota exceeded
