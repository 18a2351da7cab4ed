-- What every service keeps in its own schema.

-- Users whose erasure has begun and not ended.
CREATE TABLE {schema}.erasing (
  tenant text COLLATE "C",
  app text COLLATE "C",
  user_id text COLLATE "C",
  PRIMARY KEY (tenant, app, user_id)
);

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
