-- What every service keeps in its own schema.

-- Users whose erasure has begun and not ended.
CREATE TABLE {schema}.erasing (
  tenant text COLLATE "C",
  app text COLLATE "C",
  user_id text COLLATE "C",
  receipt uuid NOT NULL DEFAULT gen_random_uuid(),
  -- The last phase that was completed, numbered as in the contract.
  phase int NOT NULL DEFAULT 0,
  -- Provider handles, encrypted. They are saved here before the rows that name them are removed.
  handles bytea,
  counts text NOT NULL DEFAULT '{}',
  begin_time timestamptz NOT NULL DEFAULT now(),
  PRIMARY KEY (tenant, app, user_id)
);

-- Erasures that have ended. Nothing here says whose they were.
CREATE TABLE {schema}.erased (
  tenant text COLLATE "C",
  app text COLLATE "C",
  receipt uuid,
  counts text NOT NULL,
  end_time timestamptz NOT NULL,
  PRIMARY KEY (tenant, app, receipt)
);
CREATE INDEX ON {schema}.erased (end_time);

-- The audit trail. A row holds records of one user that ended in one second, so a busy user costs few rows.
CREATE TABLE {schema}.audit (
  id bigint GENERATED ALWAYS AS IDENTITY,
  -- Since 1970.
  second bigint NOT NULL,
  tenant text COLLATE "C" NOT NULL,
  app text COLLATE "C" NOT NULL,
  user_id text COLLATE "C" NOT NULL,
  -- Hashes of the records' sessions and invocations, and of any other user whose credential they name.
  links bigint[] NOT NULL,
  -- ctxstore.admin.v1.AuditRecord messages, each after its length.
  records bytea NOT NULL
);
CREATE INDEX ON {schema}.audit (second);
CREATE INDEX ON {schema}.audit (tenant, app, second);
CREATE INDEX ON {schema}.audit (tenant, app, user_id, second);
CREATE INDEX ON {schema}.audit USING gin (links);
-- The default compression is too slow for the rate at which records arrive.
DO $$
BEGIN
  ALTER TABLE {schema}.audit ALTER records SET COMPRESSION lz4, ALTER links SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN
  ALTER TABLE {schema}.audit ALTER records SET STORAGE EXTERNAL, ALTER links SET STORAGE EXTERNAL;
END
$$;

-- The advisory lock of one user's data: writers share it, and an erasure takes it alone to wait for them.
CREATE FUNCTION {schema}.user_lock(tenant text, app text, user_id text) RETURNS bigint
LANGUAGE sql IMMUTABLE AS $$
  SELECT hashtextextended('{schema}/' || tenant || '/' || app || '/' || user_id, 0)
$$;

-- Call it before writing a user's data. The check takes its snapshot after the lock, so it misses no erasure.
CREATE FUNCTION {schema}.admit(p_tenant text, p_app text, p_user text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  PERFORM pg_advisory_xact_lock_shared({schema}.user_lock(p_tenant, p_app, p_user));
  IF EXISTS (SELECT FROM {schema}.erasing WHERE tenant = p_tenant AND app = p_app AND user_id = p_user) THEN
    RAISE EXCEPTION 'this user is being erased' USING ERRCODE = 'CX001';
  END IF;
END
$$;

CREATE TABLE {schema}.jobs (
  id uuid PRIMARY KEY,
  tenant text COLLATE "C" NOT NULL,
  app text COLLATE "C" NOT NULL,
  user_id text COLLATE "C" NOT NULL,
  kind text COLLATE "C" NOT NULL,
  subject text COLLATE "C" NOT NULL,
  input bytea NOT NULL,
  -- The W3C trace context of the call that caused the job.
  cause text NOT NULL,
  state text NOT NULL DEFAULT 'queued' CHECK (state IN ('queued', 'running', 'done', 'failed')),
  attempts int NOT NULL DEFAULT 0,
  -- When it is due, when its lease ends, or when it finished, according to the state.
  run_at timestamptz NOT NULL,
  error text NOT NULL DEFAULT '',
  create_time timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON {schema}.jobs (kind, run_at) WHERE state IN ('queued', 'running');
CREATE INDEX ON {schema}.jobs (run_at) WHERE state IN ('done', 'failed');
CREATE INDEX ON {schema}.jobs (tenant, app, user_id, id);
CREATE UNIQUE INDEX ON {schema}.jobs (tenant, app, user_id, kind, subject) WHERE attempts = 0 AND subject <> '';

-- The encryption keys that stored values may be under, each as the prefix of such a value.
CREATE TABLE {schema}.keys_in_use (prefix bytea PRIMARY KEY);
