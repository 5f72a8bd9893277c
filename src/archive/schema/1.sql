-- A cluster is known by the UID of its namespace kube-system, so two that are given one name still stay apart.
CREATE TABLE archive_clusters (
  uid text PRIMARY KEY,
  name text NOT NULL,
  retention_days int NOT NULL
);

CREATE TABLE archived_operations (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  cluster_uid text NOT NULL,
  uid text NOT NULL,
  cluster text NOT NULL,
  namespace text NOT NULL,
  namespace_uid text NOT NULL,
  name text NOT NULL,
  release text,
  source_commit text NOT NULL,
  created timestamptz NOT NULL,
  finished timestamptz NOT NULL,
  -- These three are for `kubectl op stats`.
  is_deploy boolean NOT NULL,
  has_failed boolean,
  subjects text[] NOT NULL,
  -- The hash of each FIELD=VALUE that selects the row.
  terms bigint[] NOT NULL,
  document_bytes int NOT NULL,
  document json NOT NULL,
  UNIQUE (cluster_uid, uid)
);
CREATE INDEX archived_operations_by_age ON archived_operations (cluster_uid, created);

-- The rows of each term, in order of time. A page is one short walk of this key, however large the archive is.
CREATE TABLE archived_terms (
  term bigint,
  created timestamptz,
  id bigint,
  PRIMARY KEY (term, created, id)
);
