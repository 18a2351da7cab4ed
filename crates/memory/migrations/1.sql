-- One user's memories, or with an empty user those of a whole app. Every write holds this row's lock, so keys and
-- versions commit in their order. An erasure removes the row, and its id is never used again.
CREATE TABLE ctx_memory.scopes (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  tenant text COLLATE "C" NOT NULL,
  app text COLLATE "C" NOT NULL,
  user_id text COLLATE "C" NOT NULL,
  -- The key of the row that was added last.
  last_key bigint NOT NULL DEFAULT 0,
  -- Counts the writes that changed or removed rows.
  version bigint NOT NULL DEFAULT 0,
  bytes bigint NOT NULL DEFAULT 0,
  UNIQUE (tenant, app, user_id)
) WITH (fillfactor = 80);

-- A row for each revision. Its text and author never change, so its vectors stay right.
CREATE TABLE ctx_memory.memories (
  scope bigint NOT NULL,
  key bigint NOT NULL,
  revision bigint NOT NULL,
  -- Of the text of a fact or procedure, to find repeats. Null for a turn.
  digest bigint,
  -- The same in every revision of a memory.
  expire_time timestamptz,
  -- The latest revision, and not retired.
  live boolean NOT NULL,
  session_bound boolean NOT NULL,
  id text COLLATE "C" NOT NULL,
  -- The ids of its source sessions.
  sessions jsonb NOT NULL,
  -- JSON, with NUL and lone surrogates escaped.
  body text NOT NULL,
  PRIMARY KEY (scope, key)
);
-- A scope that has just grown looks tiny to the planner, which would then read all of it for each id or key of a set.
-- So a look-up by id or digest says `scope + 0`, which only these two indexes serve, and sets go through `ctid`.
CREATE UNIQUE INDEX ON ctx_memory.memories (id, (scope + 0), revision);
CREATE INDEX ON ctx_memory.memories (digest, (scope + 0)) WHERE digest IS NOT NULL;
CREATE INDEX ON ctx_memory.memories (scope, key) WHERE digest IS NOT NULL;
CREATE INDEX ON ctx_memory.memories (scope, key) WHERE session_bound;
CREATE INDEX ON ctx_memory.memories (expire_time) WHERE expire_time IS NOT NULL;

-- The rows that each of a scope's recent versions changed or removed, so that a cached index can catch up.
CREATE TABLE ctx_memory.changes (
  scope bigint,
  version bigint,
  keys bigint[] NOT NULL,
  PRIMARY KEY (scope, version)
);

CREATE TABLE ctx_memory.vectors (
  scope bigint,
  key bigint,
  model text COLLATE "C",
  data bytea NOT NULL,
  PRIMARY KEY (scope, key, model)
);
ALTER TABLE ctx_memory.vectors ALTER data SET STORAGE EXTERNAL;

-- How far a model has come through a scope. It is also the queue of the workers that make vectors.
CREATE TABLE ctx_memory.embedded (
  scope bigint REFERENCES ctx_memory.scopes ON DELETE CASCADE,
  model text COLLATE "C",
  last_key bigint NOT NULL DEFAULT 0,
  -- When to go on, or when a worker's lease ends. Null if nothing is left.
  due timestamptz,
  -- Nobody is waiting: it is part of a rebuild.
  can_wait boolean NOT NULL,
  failures int NOT NULL DEFAULT 0,
  update_time timestamptz NOT NULL DEFAULT now(),
  PRIMARY KEY (scope, model)
);
CREATE INDEX ON ctx_memory.embedded (model, can_wait, due) WHERE due IS NOT NULL;

-- A session that events were ingested from.
CREATE TABLE ctx_memory.feeds (
  scope bigint,
  session text COLLATE "C",
  last_position bigint NOT NULL DEFAULT 0,
  -- The session service's cursor.
  read_to text NOT NULL DEFAULT '',
  -- When a session of this id last ended.
  end_time timestamptz,
  PRIMARY KEY (scope, session)
);

-- An event that was ingested. It outlives its memory, as the tombstone that keeps the event from being taken again.
CREATE TABLE ctx_memory.ingested (
  scope bigint,
  position bigint NOT NULL,
  session text COLLATE "C",
  event text COLLATE "C",
  invocation text COLLATE "C" NOT NULL,
  -- The turn, as JSON, while it waits for fact extraction.
  waiting text,
  wait_until timestamptz,
  PRIMARY KEY (scope, session, event)
);
CREATE INDEX ON ctx_memory.ingested (scope, session, position) WHERE waiting IS NOT NULL;
CREATE INDEX ON ctx_memory.ingested (wait_until) WHERE waiting IS NOT NULL;

-- The functions below keep their plans, which may be made while a table is nearly empty. Their settings hold those
-- plans to the indexes.

-- Starts a write. Gives no row if the scope is not there and is not to be made.
CREATE FUNCTION ctx_memory.open(p_tenant text, p_app text, p_user text, p_make boolean)
RETURNS TABLE (scope bigint, last_key bigint, clock timestamptz)
LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
  PERFORM ctx_memory.admit(p_tenant, p_app, p_user);
  LOOP
    SELECT s.id, s.last_key INTO scope, last_key FROM ctx_memory.scopes s
    WHERE s.tenant = p_tenant AND s.app = p_app AND s.user_id = p_user FOR NO KEY UPDATE;
    EXIT WHEN FOUND;
    IF NOT p_make THEN RETURN; END IF;
    INSERT INTO ctx_memory.scopes (tenant, app, user_id) VALUES (p_tenant, p_app, p_user) ON CONFLICT DO NOTHING;
  END LOOP;
  clock := clock_timestamp();
  RETURN NEXT;
END
$$;

-- Notes that rows were changed or removed. Null stands for any number of them, and makes every index start again.
CREATE FUNCTION ctx_memory.note_changes(p_scope bigint, p_keys bigint[]) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE v_version bigint;
BEGIN
  UPDATE ctx_memory.scopes SET version = version + 1 WHERE id = p_scope RETURNING version INTO v_version;
  IF p_keys IS NULL THEN
    DELETE FROM ctx_memory.changes WHERE scope = p_scope;
  ELSE
    INSERT INTO ctx_memory.changes VALUES (p_scope, v_version, p_keys);
    DELETE FROM ctx_memory.changes WHERE scope = p_scope AND version = v_version - 1000;
  END IF;
END
$$;

-- Asks for a scope's missing vectors, ahead of any rebuild.
CREATE FUNCTION ctx_memory.want_vectors(p_scope bigint, p_model text) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
  INSERT INTO ctx_memory.embedded AS e (scope, model, due, can_wait)
  SELECT id, p_model, now(), false FROM ctx_memory.scopes WHERE id = p_scope FOR KEY SHARE
  ON CONFLICT (scope, model) DO UPDATE SET due = coalesce(e.due, now()), can_wait = false
  WHERE e.due IS NULL OR e.can_wait;
END
$$;

-- Ends a write. `p_model` is empty if no vectors are to be made.
CREATE FUNCTION ctx_memory.close(p_scope bigint, p_last_key bigint, p_bytes bigint, p_changed bigint[], p_model text)
RETURNS void LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
  UPDATE ctx_memory.scopes SET last_key = p_last_key, bytes = greatest(bytes + p_bytes, 0) WHERE id = p_scope;
  IF p_changed IS DISTINCT FROM '{}' THEN PERFORM ctx_memory.note_changes(p_scope, p_changed); END IF;
  IF p_model <> '' THEN PERFORM ctx_memory.want_vectors(p_scope, p_model); END IF;
END
$$;

-- The last revision of each id, and the live memories with each digest.
CREATE FUNCTION ctx_memory.latest(p_scope bigint, p_ids text[], p_digests bigint[])
RETURNS TABLE (key bigint, body text, expire_time timestamptz)
LANGUAGE plpgsql SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
  RETURN QUERY
  SELECT f.* FROM unnest(p_ids) i, LATERAL (
    SELECT m.key, m.body, m.expire_time FROM ctx_memory.memories m
    WHERE m.id = i AND m.scope + 0 = p_scope ORDER BY m.revision DESC LIMIT 1) f
  UNION ALL
  SELECT f.* FROM unnest(p_digests) d, LATERAL (
    SELECT m.key, m.body, m.expire_time FROM ctx_memory.memories m
    WHERE m.scope + 0 = p_scope AND m.digest = d AND m.live OFFSET 0) f;
END
$$;

-- A scope's next rows by key, up to about 8 MiB. Each of the last five parameters narrows them, if it is set.
-- The settings keep a page from sorting the whole scope while the statistics lag behind a bulk load.
CREATE FUNCTION ctx_memory.scan(p_scope bigint, p_after bigint, p_backwards boolean, p_count bigint,
  p_id text, p_sessions text[], p_live boolean, p_without_turns boolean, p_session_bound boolean)
RETURNS TABLE (key bigint, body text, expire_time timestamptz)
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off AS $$
BEGIN
  RETURN QUERY EXECUTE format($sql$
    SELECT key, body, expire_time FROM (
      SELECT *, sum(octet_length(body)) OVER (ORDER BY %1$s ROWS UNBOUNDED PRECEDING) AS upto
      FROM ctx_memory.memories
      WHERE %3$s = $1 AND ($2 IS NULL OR key %2$s $2) AND coalesce(expire_time > now(), true)
        AND ($4 IS NULL OR id = $4) AND ($5 = '{}' OR sessions ?| $5)
        AND (NOT $6 OR live) AND (NOT $7 OR digest IS NOT NULL) AND (NOT $8 OR session_bound)
      ORDER BY %1$s LIMIT $3) m
    WHERE upto - octet_length(body) < 8 << 20 ORDER BY %1$s$sql$,
    -- One memory's revisions are in the order of their keys, and have an index of their own.
    concat(CASE WHEN p_id IS NULL THEN 'key' ELSE 'revision' END, CASE WHEN p_backwards THEN ' DESC' END),
    CASE WHEN p_backwards THEN '<' ELSE '>' END, CASE WHEN p_id IS NULL THEN 'scope' ELSE 'scope + 0' END)
  USING p_scope, p_after, p_count, p_id, p_sessions, p_live, p_without_turns, p_session_bound;
END
$$;

-- Puts off the expiry of memories that were used.
CREATE FUNCTION ctx_memory.touch(p_scope bigint, p_ids text[], p_until timestamptz[]) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE v_keys bigint[];
BEGIN
  PERFORM FROM ctx_memory.scopes WHERE id = p_scope FOR NO KEY UPDATE;
  WITH touched AS (
    UPDATE ctx_memory.memories m SET expire_time = u.until FROM unnest(p_ids, p_until) u(id, until)
    WHERE m.id = u.id AND m.scope + 0 = p_scope AND m.expire_time < u.until RETURNING m.key)
  SELECT array_agg(key) INTO v_keys FROM touched;
  IF v_keys IS NOT NULL THEN PERFORM ctx_memory.note_changes(p_scope, v_keys); END IF;
END
$$;

-- All that a search needs to know that its cached indexes are current.
CREATE FUNCTION ctx_memory.heads(p_tenant text, p_app text, p_users text[], p_model text)
RETURNS TABLE (user_id text, scope bigint, version bigint, last_key bigint, embedded bigint, wanted boolean, clock timestamptz)
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
  RETURN QUERY
  SELECT u, h.*, now() FROM unnest(p_users) u, LATERAL (
    SELECT s.id, s.version, s.last_key, coalesce(e.last_key, 0), coalesce(e.due IS NOT NULL AND NOT e.can_wait, false)
    FROM ctx_memory.scopes s LEFT JOIN ctx_memory.embedded e ON e.scope = s.id AND e.model = p_model
    WHERE s.tenant = p_tenant AND s.app = p_app AND s.user_id = u OFFSET 0) h;
END
$$;

-- One step of bringing an index up to date, from one snapshot. The rows' `part` is one of:
--   0: the index must start again;   1: a row that it has was changed, or removed if `body` is null;
--   2: a new row;   3: vectors;   4 to 7: `key` is now its version, its last key, its last vectors' key, or the
--   scope's last key.
CREATE FUNCTION ctx_memory.catch_up(
  p_scope bigint, p_version bigint, p_key bigint, p_embedded bigint, p_model text, p_history boolean)
RETURNS TABLE (key bigint, body text, expire_time timestamptz, part int, data bytea)
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET enable_bitmapscan = off SET plan_cache_mode = force_generic_plan
AS $$
DECLARE s ctx_memory.scopes; v_key bigint; v_embedded bigint;
BEGIN
  SELECT * INTO s FROM ctx_memory.scopes WHERE id = p_scope;
  -- Numbers go backwards only if the database was restored.
  IF NOT FOUND OR s.version < p_version OR s.last_key < p_key OR (p_key > 0 AND s.version > p_version
    AND NOT EXISTS (SELECT FROM ctx_memory.changes c WHERE c.scope = p_scope AND c.version = p_version + 1))
  THEN
    RETURN QUERY SELECT 0::bigint, NULL, NULL::timestamptz, 0, NULL::bytea;
    p_key := 0;
    p_embedded := 0;
  ELSIF p_key > 0 AND s.version > p_version THEN
    RETURN QUERY
    SELECT k, f.body, f.expire_time, 1, NULL::bytea
    FROM (SELECT DISTINCT unnest(c.keys) k FROM ctx_memory.changes c WHERE c.scope = p_scope AND c.version > p_version) c
    LEFT JOIN LATERAL (SELECT m.body, m.expire_time FROM ctx_memory.memories m
                       WHERE m.scope = p_scope AND m.key = k AND (m.live OR p_history) OFFSET 0) f ON true
    WHERE k <= p_key;
  END IF;

  v_key := coalesce(s.last_key, 0);
  IF v_key > p_key + 2000 THEN
    v_key := coalesce((SELECT m.key FROM ctx_memory.memories m WHERE m.scope = p_scope AND m.key > p_key
                       ORDER BY m.key OFFSET 2000 LIMIT 1), v_key);
  END IF;
  IF v_key > p_key THEN
    RETURN QUERY
    SELECT m.key, m.body, m.expire_time, 2, NULL::bytea FROM ctx_memory.memories m
    WHERE m.scope = p_scope AND m.key > p_key AND m.key <= v_key AND (m.live OR p_history) ORDER BY m.key;
  END IF;

  SELECT least(e.last_key, v_key) INTO v_embedded FROM ctx_memory.embedded e WHERE e.scope = p_scope AND e.model = p_model;
  IF v_embedded > p_embedded THEN
    RETURN QUERY
    SELECT v.key, NULL, NULL::timestamptz, 3, v.data FROM ctx_memory.vectors v
    WHERE v.scope = p_scope AND v.key > p_embedded AND v.key <= v_embedded AND v.model = p_model;
  END IF;
  RETURN QUERY
  SELECT coalesce(n, 0), NULL, NULL::timestamptz, p, NULL::bytea
  FROM (VALUES (s.version, 4), (v_key, 5), (greatest(v_embedded, p_embedded), 6), (s.last_key, 7)) numbers(n, p);
END
$$;

-- Leases the scope that has waited longest, and gives its next rows. With them the model has come to `to_key`.
-- Vectors can be made again, so neither this nor `save_vectors` waits for the disk.
CREATE FUNCTION ctx_memory.lease_texts(p_model text)
RETURNS TABLE (scope bigint, from_key bigint, to_key bigint, failures int, keys bigint[], bodies text[])
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE v_bytes bigint;
BEGIN
  SELECT e.scope, e.last_key, e.failures INTO scope, from_key, failures FROM ctx_memory.embedded e
  WHERE e.model = p_model AND e.due <= now() ORDER BY e.can_wait, e.due LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED;
  IF NOT FOUND THEN RETURN; END IF;
  PERFORM set_config('synchronous_commit', 'off', true);
  SELECT coalesce(array_agg(n.key ORDER BY n.key), '{}'), coalesce(array_agg(n.body ORDER BY n.key), '{}'),
    coalesce(max(n.key), (SELECT s.last_key FROM ctx_memory.scopes s WHERE s.id = lease_texts.scope)),
    coalesce(sum(octet_length(n.body)), 0)
  INTO keys, bodies, to_key, v_bytes
  FROM (SELECT m.key, m.body, sum(octet_length(m.body)) OVER (ORDER BY m.key ROWS UNBOUNDED PRECEDING) AS upto
        FROM ctx_memory.memories m WHERE m.scope = lease_texts.scope AND m.key > from_key ORDER BY m.key LIMIT 64) n
  WHERE n.upto - octet_length(n.body) < 65536;
  UPDATE ctx_memory.embedded e SET due = now() + make_interval(secs => 10 + v_bytes / 10000)
  WHERE e.scope = lease_texts.scope AND e.model = p_model;
  RETURN NEXT;
END
$$;

CREATE FUNCTION ctx_memory.save_vectors(p_scope bigint, p_model text, p_from bigint, p_to bigint, p_keys bigint[], p_data bytea[])
RETURNS void LANGUAGE plpgsql SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE v_last bigint; v_old text;
BEGIN
  PERFORM set_config('synchronous_commit', 'off', true);
  -- With this lock no write is under way, so no vector is saved for a memory that is being forgotten.
  SELECT last_key INTO v_last FROM ctx_memory.scopes WHERE id = p_scope FOR SHARE;
  UPDATE ctx_memory.embedded
  SET last_key = p_to, due = CASE WHEN p_to < v_last THEN clock_timestamp() END, failures = 0, update_time = now()
  WHERE scope = p_scope AND model = p_model AND last_key = p_from;
  IF NOT FOUND THEN RETURN; END IF;
  INSERT INTO ctx_memory.vectors
  SELECT p_scope, v.key, p_model, v.data FROM unnest(p_keys, p_data) v(key, data),
    LATERAL (SELECT FROM ctx_memory.memories m WHERE m.scope = p_scope AND m.key = v.key OFFSET 0) m
  ON CONFLICT DO NOTHING;
  -- Another model's vectors are spared while it is at work, as it is during a rolling upgrade.
  FOR v_old IN DELETE FROM ctx_memory.embedded WHERE scope = p_scope AND model <> p_model AND p_to >= v_last
    AND update_time < now() - interval '10 minutes' RETURNING model
  LOOP
    DELETE FROM ctx_memory.vectors WHERE scope = p_scope AND model = v_old;
  END LOOP;
END
$$;
