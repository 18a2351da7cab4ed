-- Saves share the user's lock and take their name's. Whatever else adds or removes versions takes the user's alone.

-- A row exists while it has a version.
CREATE TABLE ctx_artifact.artifacts (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  -- A hash of the next three, which together with a session and a name would not fit an index entry.
  owner bytea NOT NULL,
  tenant text COLLATE "C" NOT NULL,
  app text COLLATE "C" NOT NULL,
  user_id text COLLATE "C" NOT NULL,
  -- Empty for `user:` names.
  session text COLLATE "C" NOT NULL,
  name text COLLATE "C" NOT NULL,
  next_version bigint NOT NULL,
  UNIQUE (owner, session, name)
) WITH (fillfactor = 85);

CREATE TABLE ctx_artifact.versions (
  artifact bigint,
  version bigint,
  -- `kind` and `retention` are the contract's numbers.
  kind int NOT NULL,
  retention int NOT NULL,
  -- Null if there is no content.
  blob uuid,
  size bigint NOT NULL,
  sha256 bytea NOT NULL,
  mime_type text NOT NULL,
  -- The display name, pointer and metadata as JSON text, or that text encrypted.
  details bytea NOT NULL,
  category text NOT NULL,
  sensitive boolean NOT NULL,
  create_time timestamptz NOT NULL,
  -- When this row was written. A fork or an import keeps `create_time`.
  write_time timestamptz NOT NULL DEFAULT clock_timestamp(),
  expire_time timestamptz,
  -- If set, a load moves `expire_time` this many seconds ahead.
  idle_seconds float8,
  PRIMARY KEY (artifact, version)
);
CREATE INDEX ON ctx_artifact.versions (expire_time) WHERE expire_time IS NOT NULL;

CREATE VIEW ctx_artifact.live AS SELECT * FROM ctx_artifact.versions WHERE expire_time IS NULL OR expire_time > now();

-- Content, which versions of one user may share. A row exists from before its first object until after its last.
CREATE TABLE ctx_artifact.blobs (
  id uuid PRIMARY KEY,
  tenant text COLLATE "C" NOT NULL,
  app text COLLATE "C" NOT NULL,
  user_id text COLLATE "C" NOT NULL,
  -- Only one that is 'writing' can become 'stored', and a 'doomed' one never comes back.
  state text NOT NULL CHECK (state IN ('writing', 'stored', 'doomed')),
  refs bigint NOT NULL CHECK (refs >= 0),
  -- Null unless it was stored.
  size bigint,
  -- Small content lives here instead of in the object store.
  body bytea,
  -- The key that the content is encrypted with, itself encrypted.
  key bytea,
  -- Since when no version has used it; null while one does.
  unused_time timestamptz,
  -- An upload or a download may be at work until then.
  held_until timestamptz NOT NULL DEFAULT '-infinity'
);
-- Files seldom compress, and trying costs more than writing them.
ALTER TABLE ctx_artifact.blobs ALTER body SET STORAGE EXTERNAL;
CREATE INDEX ON ctx_artifact.blobs (tenant, app, user_id);
CREATE INDEX ON ctx_artifact.blobs (state, unused_time) WHERE unused_time IS NOT NULL;

-- What recent calls with a request id made. It outlives those versions, so that a late retry cannot bring one back.
CREATE TABLE ctx_artifact.requests (
  owner bytea,
  id text COLLATE "C",
  fingerprint bytea NOT NULL,
  artifacts bigint[] NOT NULL,
  versions bigint[] NOT NULL,
  create_time timestamptz NOT NULL,
  PRIMARY KEY (owner, id)
);
CREATE INDEX ON ctx_artifact.requests (create_time);

CREATE FUNCTION ctx_artifact.release() RETURNS trigger
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  r record;
BEGIN
  FOR r IN SELECT blob, count(*) AS uses FROM gone WHERE blob IS NOT NULL GROUP BY blob ORDER BY blob LOOP
    UPDATE ctx_artifact.blobs SET refs = refs - r.uses, unused_time = CASE WHEN refs = r.uses THEN now() END
    WHERE id = r.blob;
    DELETE FROM ctx_artifact.blobs WHERE id = r.blob AND refs = 0 AND body IS NOT NULL;
  END LOOP;
  FOR r IN SELECT DISTINCT artifact FROM gone LOOP
    DELETE FROM ctx_artifact.artifacts
    WHERE id = r.artifact AND NOT EXISTS (SELECT FROM ctx_artifact.versions WHERE artifact = r.artifact);
  END LOOP;
  RETURN NULL;
END
$$;
CREATE TRIGGER release AFTER DELETE ON ctx_artifact.versions REFERENCING OLD TABLE AS gone
FOR EACH STATEMENT EXECUTE FUNCTION ctx_artifact.release();

-- Adds a version. `outcome` is 'saved', or else says why nothing was: 'repeated', 'conflict' or 'lapsed'.
-- Only an import gives `p_version` and `p_create_time`.
CREATE FUNCTION ctx_artifact.publish(
  p_tenant text, p_app text, p_user text, p_owner bytea, p_session text, p_name text,
  p_request text, p_fingerprint bytea, p_blob uuid, p_body bytea, p_key bytea,
  p_kind int, p_retention int, p_size bigint, p_sha256 bytea, p_mime_type text, p_details bytea,
  p_category text, p_sensitive boolean, p_ttl float8, p_idle boolean, p_cap bigint,
  p_version bigint, p_create_time timestamptz,
  OUT outcome text, OUT number bigint, OUT created timestamptz
) LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  v_id bigint;
  v_earlier ctx_artifact.requests;
BEGIN
  PERFORM ctx_artifact.admit(p_tenant, p_app, p_user);
  IF p_request <> '' THEN
    PERFORM pg_advisory_xact_lock(hashtextextended(p_request, ctx_artifact.user_lock(p_tenant, p_app, p_user)));
    SELECT * INTO v_earlier FROM ctx_artifact.requests WHERE owner = p_owner AND id = p_request;
    IF FOUND THEN
      outcome := CASE WHEN v_earlier.fingerprint = p_fingerprint THEN 'repeated' ELSE 'conflict' END;
      number := v_earlier.versions[1];
      created := v_earlier.create_time;
      RETURN;
    END IF;
  END IF;

  PERFORM pg_advisory_xact_lock(
    hashtextextended(p_session || '/' || p_name, ~ctx_artifact.user_lock(p_tenant, p_app, p_user)));
  SELECT id INTO v_id FROM ctx_artifact.artifacts WHERE owner = p_owner AND session = p_session AND name = p_name;
  IF FOUND THEN
    PERFORM FROM ctx_artifact.live WHERE artifact = v_id ORDER BY version DESC LIMIT 1;
    IF NOT FOUND THEN
      -- Numbering must not depend on whether the sweep has come by.
      DELETE FROM ctx_artifact.versions WHERE artifact = v_id AND expire_time <= now();
    ELSIF p_version IS NOT NULL THEN
      SELECT 'repeated', version, create_time INTO outcome, number, created
      FROM ctx_artifact.versions WHERE artifact = v_id AND version = p_version;
      IF FOUND THEN RETURN; END IF;
    END IF;
  END IF;

  IF p_body IS NOT NULL THEN
    INSERT INTO ctx_artifact.blobs (id, tenant, app, user_id, state, refs, size, body, key)
    VALUES (p_blob, p_tenant, p_app, p_user, 'stored', 1, p_size, p_body, p_key);
  ELSIF p_blob IS NOT NULL THEN
    UPDATE ctx_artifact.blobs
    SET state = 'stored', refs = 1, size = p_size, key = p_key, unused_time = NULL, held_until = '-infinity'
    WHERE id = p_blob AND state = 'writing';
    IF NOT FOUND THEN
      outcome := 'lapsed';
      RETURN;
    END IF;
  END IF;

  INSERT INTO ctx_artifact.artifacts AS a (owner, tenant, app, user_id, session, name, next_version)
  VALUES (p_owner, p_tenant, p_app, p_user, p_session, p_name, coalesce(p_version, 0) + 1)
  ON CONFLICT (owner, session, name)
  DO UPDATE SET next_version = greatest(a.next_version, coalesce(p_version, a.next_version) + 1)
  RETURNING a.id, coalesce(p_version, a.next_version - 1) INTO v_id, number;

  outcome := 'saved';
  created := coalesce(p_create_time, clock_timestamp());
  INSERT INTO ctx_artifact.versions (artifact, version, kind, retention, blob, size, sha256, mime_type, details,
    category, sensitive, create_time, expire_time, idle_seconds)
  VALUES (v_id, number, p_kind, p_retention, p_blob, p_size, p_sha256, p_mime_type, p_details,
    p_category, p_sensitive, created,
    CASE WHEN p_idle THEN greatest(created, now()) ELSE created END + make_interval(secs => p_ttl),
    CASE WHEN p_idle THEN p_ttl END);

  IF p_cap IS NOT NULL THEN
    DELETE FROM ctx_artifact.versions WHERE artifact = v_id AND version <= (
      SELECT version FROM ctx_artifact.live WHERE artifact = v_id ORDER BY version DESC OFFSET p_cap LIMIT 1);
  END IF;
  IF p_request <> '' THEN
    INSERT INTO ctx_artifact.requests VALUES (p_owner, p_request, p_fingerprint, ARRAY[v_id], ARRAY[number], created);
  END IF;
END
$$;

CREATE VIEW ctx_artifact.contents AS
SELECT v.*, b.body, b.key FROM ctx_artifact.live v LEFT JOIN ctx_artifact.blobs b ON b.id = v.blob;

-- One version, by default the latest, with what it takes to read it.
CREATE FUNCTION ctx_artifact.open(p_owner bytea, p_session text, p_name text, p_version bigint, p_use boolean)
RETURNS SETOF ctx_artifact.contents LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  r ctx_artifact.contents;
BEGIN
  SELECT * INTO r FROM ctx_artifact.contents
  WHERE artifact = (SELECT id FROM ctx_artifact.artifacts WHERE owner = p_owner AND session = p_session AND name = p_name)
    AND version BETWEEN coalesce(p_version, 0) AND coalesce(p_version, 9223372036854775807)
  ORDER BY version DESC LIMIT 1;
  IF NOT FOUND THEN RETURN; END IF;
  IF p_use AND r.idle_seconds IS NOT NULL THEN
    r.expire_time := now() + make_interval(secs => r.idle_seconds);
    UPDATE ctx_artifact.versions SET expire_time = greatest(expire_time, r.expire_time)
    WHERE artifact = r.artifact AND version = r.version;
  END IF;
  RETURN NEXT r;
END
$$;
