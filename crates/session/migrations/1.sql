CREATE TABLE ctx_session.sessions (
  -- Names one life of a session: an id that is deleted and used again gets a new one.
  life bigint PRIMARY KEY,
  tenant text COLLATE "C" NOT NULL,
  app text COLLATE "C" NOT NULL,
  user_id text COLLATE "C" NOT NULL,
  id text COLLATE "C" NOT NULL,
  request_id text NOT NULL,
  title bytea NOT NULL,
  labels jsonb NOT NULL,
  last_seq bigint NOT NULL DEFAULT 0,
  -- For the tenant's quota.
  event_bytes bigint NOT NULL DEFAULT 0,
  -- Counts callers' appends.
  revision bigint NOT NULL DEFAULT 0,
  -- Counts the events that were replaced.
  replacements bigint NOT NULL DEFAULT 0,
  -- In a fork, the last event that was copied.
  inherited bigint NOT NULL DEFAULT 0,
  -- Its own compaction settings: JSON text, or that text encrypted.
  compaction bytea,
  create_time timestamptz NOT NULL DEFAULT now(),
  -- Seconds, exactly as the last event gave them.
  update_time float8 NOT NULL,
  append_time timestamptz NOT NULL DEFAULT now(),
  expire_time timestamptz,
  idle_ttl interval,
  -- Indexed copies, so that an append to a busy session changes no index. `listed_time` is `update_time`, or null
  -- from an append until the session has gone quiet. `sweep_time` is never later than `expire_time`.
  listed_time float8,
  sweep_time timestamptz,
  UNIQUE (tenant, app, user_id, id)
) WITH (fillfactor = 70);
CREATE INDEX ON ctx_session.sessions (tenant, app, user_id, listed_time, id) WHERE listed_time IS NOT NULL;
-- Only a listing of the whole app says `life <> 0`, so no plan can look for one user's sessions by walking the app's.
CREATE INDEX ON ctx_session.sessions (tenant, app, listed_time, user_id, id) WHERE listed_time IS NOT NULL AND life <> 0;
CREATE INDEX ON ctx_session.sessions (tenant, app, user_id) WHERE listed_time IS NULL;
CREATE INDEX ON ctx_session.sessions (sweep_time) WHERE sweep_time IS NOT NULL;

CREATE TABLE ctx_session.events (
  life bigint,
  seq bigint,
  -- The session's revision once this was appended or replaced.
  revision bigint NOT NULL,
  time float8 NOT NULL,
  -- By the database's clock. A rewind to this event leaves out the artifacts that were saved later.
  store_time timestamptz NOT NULL DEFAULT now(),
  dialect smallint NOT NULL,
  -- `life`, then the event's id. One column, so that no plan can look for an id by walking the session.
  key bytea NOT NULL UNIQUE,
  -- JSON text in its dialect, or that text encrypted.
  body bytea NOT NULL,
  -- The session's `replacements` once this was replaced.
  replaced bigint,
  PRIMARY KEY (life, seq)
);
CREATE INDEX ON ctx_session.events (life, replaced) WHERE replaced IS NOT NULL;

-- `life` is 0 for `user:` and `app:` keys, and `user_id` is empty for `app:` keys.
CREATE TABLE ctx_session.state (
  tenant text COLLATE "C",
  app text COLLATE "C",
  user_id text COLLATE "C",
  life bigint,
  key text COLLATE "C",
  value bytea NOT NULL,
  PRIMARY KEY (tenant, app, user_id, life, key)
) WITH (fillfactor = 70);

-- One row for each owner of state. It is that owner's lock, and holds an upper bound on the size of its state.
CREATE TABLE ctx_session.state_owners (
  tenant text COLLATE "C",
  app text COLLATE "C",
  user_id text COLLATE "C",
  life bigint,
  bytes bigint NOT NULL,
  PRIMARY KEY (tenant, app, user_id, life)
) WITH (fillfactor = 70);

-- The session keys that a session was created with. No event records them, and a rewind needs them.
CREATE TABLE ctx_session.initial_state (
  life bigint,
  key text COLLATE "C",
  value bytea NOT NULL,
  PRIMARY KEY (life, key)
);

-- The default compression, pglz, would take most of the time of a large append.
DO $$
BEGIN
  ALTER TABLE ctx_session.events ALTER body SET COMPRESSION lz4;
  ALTER TABLE ctx_session.state ALTER value SET COMPRESSION lz4;
  ALTER TABLE ctx_session.initial_state ALTER value SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN NULL;
END
$$;

CREATE FUNCTION ctx_session.max_state_bytes() RETURNS int LANGUAGE sql IMMUTABLE AS 'SELECT 16 * 1024 * 1024';
CREATE FUNCTION ctx_session.state_bytes(key text, value bytea) RETURNS int LANGUAGE sql IMMUTABLE AS $$
  SELECT octet_length(key) + octet_length(value) + 32
$$;

-- The functions below keep their plans. Their settings stop a plan made on empty tables from scanning full ones.

-- Sets keys, or deletes those whose value is null. Of two changes to a key, the later wins.
CREATE FUNCTION ctx_session.write_state(
  p_tenant text[], p_app text[], p_user text[], p_life bigint[], p_key text[], p_value bytea[]
) RETURNS void LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off
SET jit = off SET lock_timeout = '50ms' AS $$
DECLARE
  full_owners ctx_session.state_owners[];
  o ctx_session.state_owners;
BEGIN
  -- In a fixed order, so that two batches cannot deadlock.
  WITH owners AS (
    INSERT INTO ctx_session.state_owners AS w
    SELECT tenant, app, user_id, life, coalesce(sum(ctx_session.state_bytes(key, value)), 0)
    FROM unnest(p_tenant, p_app, p_user, p_life, p_key, p_value) c(tenant, app, user_id, life, key, value)
    GROUP BY 1, 2, 3, 4 ORDER BY 1, 2, 3, 4
    ON CONFLICT (tenant, app, user_id, life) DO UPDATE SET bytes = w.bytes + excluded.bytes
    RETURNING w)
  SELECT array_agg(w) INTO full_owners FROM owners WHERE (w).bytes > ctx_session.max_state_bytes();

  INSERT INTO ctx_session.state
  SELECT DISTINCT ON (1, 2, 3, 4, 5) tenant, app, user_id, life, key, coalesce(value, '')
  FROM unnest(p_tenant, p_app, p_user, p_life, p_key, p_value) WITH ORDINALITY c(tenant, app, user_id, life, key, value, n)
  ORDER BY 1, 2, 3, 4, 5, n DESC
  ON CONFLICT (tenant, app, user_id, life, key) DO UPDATE SET value = excluded.value;

  -- No JSON text is empty, so an empty value marks a key whose last change was a deletion.
  IF array_position(p_value, NULL) IS NOT NULL THEN
    DELETE FROM ctx_session.state s
    USING unnest(p_tenant, p_app, p_user, p_life, p_key) c(tenant, app, user_id, life, key)
    WHERE (s.tenant, s.app, s.user_id, s.life, s.key) = (c.tenant, c.app, c.user_id, c.life, c.key) AND s.value = '';
  END IF;

  -- Overwrites only ever raise the bound, so the true size is taken when the bound passes the limit.
  FOREACH o IN ARRAY coalesce(full_owners, '{}') LOOP
    UPDATE ctx_session.state_owners w SET bytes = (
      SELECT coalesce(sum(ctx_session.state_bytes(key, value)), 0) FROM ctx_session.state s
      WHERE (s.tenant, s.app, s.user_id, s.life) = (o.tenant, o.app, o.user_id, o.life))
    WHERE (w.tenant, w.app, w.user_id, w.life) = (o.tenant, o.app, o.user_id, o.life) RETURNING bytes INTO o.bytes;
    IF o.bytes > ctx_session.max_state_bytes() THEN
      RAISE EXCEPTION '16 MiB for each session, user or app' USING ERRCODE = 'CX002', HINT = 'state';
    END IF;
  END LOOP;
END
$$;

-- A key's prefix picks its owner.
CREATE FUNCTION ctx_session.owner_user(key text, user_id text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
  SELECT CASE WHEN starts_with(key, 'app:') THEN '' ELSE user_id END
$$;
CREATE FUNCTION ctx_session.owner_life(key text, life bigint) RETURNS bigint LANGUAGE sql IMMUTABLE AS $$
  SELECT CASE WHEN starts_with(key, 'app:') OR starts_with(key, 'user:') THEN 0 ELSE life END
$$;

-- `write_state` for one session, or for a user with no session if `p_life` is 0.
CREATE FUNCTION ctx_session.write_keys(
  p_tenant text, p_app text, p_user text, p_life bigint, p_key text[], p_value bytea[]
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM ctx_session.write_state(
    array_agg(p_tenant), array_agg(p_app), array_agg(ctx_session.owner_user(key, p_user)),
    array_agg(ctx_session.owner_life(key, p_life)), p_key, p_value)
  FROM unnest(p_key) key HAVING count(*) > 0;
END
$$;

-- The same, unless the user is being erased.
CREATE FUNCTION ctx_session.change_state(
  p_tenant text, p_app text, p_user text, p_life bigint, p_key text[], p_value bytea[]
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM ctx_session.admit(p_tenant, p_app, p_user);
  PERFORM ctx_session.write_keys(p_tenant, p_app, p_user, p_life, p_key, p_value);
END
$$;

-- False if the id, or by rare chance the life, is taken.
CREATE FUNCTION ctx_session.create(
  p_tenant text, p_app text, p_user text, p_id text, p_life bigint, p_request text, p_title bytea, p_labels text,
  p_ttl float8, p_idle bool, p_key text[], p_value bytea[]
) RETURNS bool LANGUAGE plpgsql AS $$
DECLARE
  ttl interval := make_interval(secs => p_ttl);
  seconds float8 := extract(epoch FROM now());
BEGIN
  PERFORM ctx_session.admit(p_tenant, p_app, p_user);
  INSERT INTO ctx_session.sessions (
    life, tenant, app, user_id, id, request_id, title, labels, update_time, listed_time, expire_time, sweep_time, idle_ttl)
  VALUES (
    p_life, p_tenant, p_app, p_user, p_id, p_request, p_title, p_labels::jsonb, seconds, seconds, now() + ttl,
    now() + ttl, CASE WHEN p_idle THEN ttl END)
  ON CONFLICT DO NOTHING;
  IF NOT FOUND THEN
    RETURN false;
  END IF;
  IF cardinality(p_key) > 0 THEN
    PERFORM ctx_session.change_state(p_tenant, p_app, p_user, p_life, p_key, p_value);
    INSERT INTO ctx_session.initial_state
    SELECT p_life, key, value FROM unnest(p_key, p_value) c(key, value) WHERE ctx_session.owner_life(key, p_life) <> 0;
  END IF;
  RETURN true;
END
$$;

-- Applies appends to distinct sessions. The `a_` arrays have an entry for each append; events (`e_`) and state changes
-- (`s_`) point into them. It waits for no session: an append that is blocked, stale, repeated or aimed at nothing is
-- left out of the result, for the caller to look into alone.
CREATE FUNCTION ctx_session.append(
  a_tenant text[], a_app text[], a_user text[], a_id text[], a_life bigint[], a_revision bigint[],
  a_count int[], a_bytes bigint[], a_time float8[], a_first_event bytea[],
  e_append int[], e_offset int[], e_id bytea[], e_time float8[], e_dialect smallint[], e_body bytea[],
  s_append int[], s_key text[], s_value bytea[],
  OUT appends int[], OUT lives bigint[], OUT last_seqs bigint[], OUT revisions bigint[], OUT own_settings bool[]
) LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off
SET jit = off AS $$
DECLARE
  w_tenant text[]; w_app text[]; w_user text[]; w_life bigint[]; w_key text[]; w_value bytea[];
BEGIN
  WITH bumped AS (
    UPDATE ctx_session.sessions s
    SET last_seq = s.last_seq + a_count[n], revision = s.revision + 1, update_time = a_time[n], append_time = now(),
        event_bytes = s.event_bytes + a_bytes[n], listed_time = NULL,
        expire_time = coalesce(now() + s.idle_ttl, s.expire_time)
    FROM generate_series(1, cardinality(a_id)) n, LATERAL (
      SELECT l.life FROM ctx_session.sessions l
      WHERE (l.tenant, l.app, l.user_id, l.id) = (a_tenant[n], a_app[n], a_user[n], a_id[n])
        AND (l.expire_time IS NULL OR l.expire_time > now())
        AND (a_life[n] IS NULL OR (l.life = a_life[n] AND l.revision = a_revision[n]))
        AND (SELECT true FROM ctx_session.events e WHERE e.key = int8send(l.life) || a_first_event[n]) IS NULL
        AND (SELECT true FROM ctx_session.erasing x
             WHERE (x.tenant, x.app, x.user_id) = (l.tenant, l.app, l.user_id)) IS NULL
      FOR NO KEY UPDATE SKIP LOCKED) locked
    WHERE s.life = locked.life
    RETURNING n, s.life, s.last_seq, s.revision, s.compaction IS NOT NULL AS own)
  SELECT array_agg(n), array_agg(life), array_agg(last_seq), array_agg(revision), array_agg(own)
  INTO appends, lives, last_seqs, revisions, own_settings FROM bumped;

  INSERT INTO ctx_session.events (life, seq, revision, time, dialect, key, body)
  SELECT lives[i], last_seqs[i] - back, revisions[i], time, dialect, int8send(lives[i]) || id, body
  FROM (SELECT array_position(appends, unnest(e_append)) i, unnest(e_offset) back, unnest(e_id) id,
               unnest(e_time) AS time, unnest(e_dialect) dialect, unnest(e_body) body) e
  WHERE i IS NOT NULL;

  IF cardinality(s_key) > 0 THEN
    SELECT array_agg(a_tenant[n]), array_agg(a_app[n]), array_agg(ctx_session.owner_user(key, a_user[n])),
           array_agg(ctx_session.owner_life(key, lives[array_position(appends, n)])), array_agg(key), array_agg(value)
    INTO w_tenant, w_app, w_user, w_life, w_key, w_value
    FROM (SELECT unnest(s_append) n, unnest(s_key) AS key, unnest(s_value) AS value) c WHERE n = ANY(appends);
    IF w_key IS NOT NULL THEN
      PERFORM ctx_session.write_state(w_tenant, w_app, w_user, w_life, w_key, w_value);
    END IF;
  END IF;
END
$$;

-- `append` for one event, which is what a lone caller sends. Setting up that function's plans would take longer than
-- the commit. It returns the life, the sequence number, the revision and whether the session has settings of its own.
CREATE FUNCTION ctx_session.append_one(
  p_tenant text, p_app text, p_user text, p_id text, p_life bigint, p_revision bigint,
  p_event bytea, p_time float8, p_dialect smallint, p_body bytea, p_key text[], p_value bytea[]
) RETURNS bigint[] LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET lock_timeout = '50ms' AS $$
DECLARE
  v_life bigint; v_seq bigint; v_revision bigint; v_own bool; o_user text; o_life bigint;
BEGIN
  UPDATE ctx_session.sessions
  SET last_seq = last_seq + 1, revision = revision + 1, update_time = p_time, append_time = now(),
      event_bytes = event_bytes + octet_length(p_body), listed_time = NULL,
      expire_time = coalesce(now() + idle_ttl, expire_time)
  WHERE ctid = (
    SELECT ctid FROM ctx_session.sessions l
    WHERE (l.tenant, l.app, l.user_id, l.id) = (p_tenant, p_app, p_user, p_id)
      AND (l.expire_time IS NULL OR l.expire_time > now())
      AND (p_life IS NULL OR (l.life = p_life AND l.revision = p_revision))
      AND (SELECT true FROM ctx_session.events e WHERE e.key = int8send(l.life) || p_event) IS NULL
      AND (SELECT true FROM ctx_session.erasing x WHERE (x.tenant, x.app, x.user_id) = (p_tenant, p_app, p_user)) IS NULL
    FOR NO KEY UPDATE SKIP LOCKED)
  RETURNING life, last_seq, revision, compaction IS NOT NULL INTO v_life, v_seq, v_revision, v_own;
  IF NOT FOUND THEN
    RETURN NULL;
  END IF;
  INSERT INTO ctx_session.events (life, seq, revision, time, dialect, key, body)
  VALUES (v_life, v_seq, v_revision, p_time, p_dialect, int8send(v_life) || p_event, p_body);

  -- The usual delta sets one key of an owner that has room.
  IF cardinality(p_key) = 1 AND p_value[1] IS NOT NULL THEN
    o_user := ctx_session.owner_user(p_key[1], p_user);
    o_life := ctx_session.owner_life(p_key[1], v_life);
    UPDATE ctx_session.state_owners SET bytes = bytes + ctx_session.state_bytes(p_key[1], p_value[1])
    WHERE (tenant, app, user_id, life) = (p_tenant, p_app, o_user, o_life)
      AND bytes + ctx_session.state_bytes(p_key[1], p_value[1]) <= ctx_session.max_state_bytes();
    IF FOUND THEN
      INSERT INTO ctx_session.state VALUES (p_tenant, p_app, o_user, o_life, p_key[1], p_value[1])
      ON CONFLICT (tenant, app, user_id, life, key) DO UPDATE SET value = excluded.value;
      p_key := '{}';
    END IF;
  END IF;
  IF cardinality(p_key) > 0 THEN
    PERFORM ctx_session.write_keys(p_tenant, p_app, p_user, v_life, p_key, p_value);
  END IF;
  RETURN ARRAY[v_life, v_seq, v_revision, v_own::int];
END
$$;

-- A session's keys with its user's and its app's. A `p_life` of 0 gives only the shared ones.
CREATE FUNCTION ctx_session.visible_state(p_tenant text, p_app text, p_user text, p_life bigint)
RETURNS TABLE (key text, value bytea) LANGUAGE sql STABLE AS $$
  SELECT key, value FROM ctx_session.state WHERE (tenant, app, user_id, life) = (p_tenant, p_app, p_user, p_life) AND p_life <> 0
  UNION ALL
  SELECT key, value FROM ctx_session.state WHERE (tenant, app, user_id, life) = (p_tenant, p_app, p_user, 0) AND p_user <> ''
  UNION ALL
  SELECT key, value FROM ctx_session.state WHERE (tenant, app, user_id, life) = (p_tenant, p_app, '', 0)
$$;

-- A session with its state and a page of its events. Being STABLE, it sees one snapshot throughout.
-- `p_low` and `p_high` bound the sequence numbers, inclusive; on a first page they are null, and are worked out here.
CREATE FUNCTION ctx_session.read(
  p_tenant text, p_app text, p_user text, p_id text, p_state bool,
  p_cursor_life bigint, p_cursor_seq bigint, p_cursor_replacements bigint, p_from float8, p_last bigint,
  p_low bigint, p_high bigint, p_newest_first bool, p_limit bigint, p_bytes bigint
) RETURNS TABLE (
  session ctx_session.sessions, keys text[], "values" bytea[],
  reset bool, low bigint, high bigint, more bool, seqs bigint[], times float8[], dialects smallint[], bodies bytea[]
) LANGUAGE plpgsql STABLE ROWS 1
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off
SET jit = off AS $$
DECLARE
  v_life bigint;
BEGIN
  SELECT * INTO session FROM ctx_session.sessions s
  WHERE (s.tenant, s.app, s.user_id, s.id) = (p_tenant, p_app, p_user, p_id)
    AND (s.expire_time IS NULL OR s.expire_time > now());
  IF NOT FOUND THEN
    RETURN;
  END IF;
  v_life := session.life;
  IF p_state THEN
    SELECT array_agg(v.key), array_agg(v.value) INTO keys, "values"
    FROM ctx_session.visible_state(p_tenant, p_app, p_user, v_life) v;
  END IF;

  reset := coalesce(p_cursor_life <> v_life OR p_cursor_seq > session.last_seq
                    OR p_cursor_replacements > session.replacements, false);
  IF reset OR p_cursor_life IS NULL THEN
    p_cursor_seq := 0;
    p_cursor_replacements := session.replacements;
  END IF;
  high := coalesce(p_high, session.last_seq);
  low := coalesce(p_low, p_cursor_seq + 1);
  IF p_low IS NULL AND p_cursor_replacements < session.replacements THEN
    SELECT least(low, min(e.seq + 0)) INTO low FROM ctx_session.events e
    WHERE e.life = v_life AND e.replaced > p_cursor_replacements;
  END IF;
  IF p_low IS NULL AND p_last IS NOT NULL THEN
    IF p_from IS NULL AND low > p_cursor_seq THEN
      low := greatest(low, high - p_last + 1);
    ELSE
      SELECT coalesce(min(seq), high + 1) INTO low FROM (
        SELECT e.seq FROM ctx_session.events e
        WHERE e.life = v_life AND e.seq BETWEEN low AND high
          AND (e.seq > p_cursor_seq OR e.replaced > p_cursor_replacements) AND (p_from IS NULL OR e.time >= p_from)
        ORDER BY e.seq DESC LIMIT p_last) newest;
    END IF;
  END IF;

  IF low <= high THEN
    WITH wanted AS NOT MATERIALIZED (
      SELECT e.seq, e.time, e.dialect, e.body FROM ctx_session.events e
      WHERE e.life = v_life AND e.seq BETWEEN low AND high
        AND (e.seq > p_cursor_seq OR e.replaced > p_cursor_replacements) AND (p_from IS NULL OR e.time >= p_from)),
    page AS (
      SELECT *, row_number() OVER w = 1 OR (row_number() OVER w <= p_limit AND sum(octet_length(body)) OVER w <= p_bytes) fits
      FROM ((SELECT * FROM wanted WHERE NOT p_newest_first ORDER BY seq LIMIT p_limit + 1)
            UNION ALL (SELECT * FROM wanted WHERE p_newest_first ORDER BY seq DESC LIMIT p_limit + 1)) ordered
      WINDOW w AS (ROWS UNBOUNDED PRECEDING))
    SELECT bool_or(NOT fits), array_agg(seq) FILTER (WHERE fits), array_agg(time) FILTER (WHERE fits),
           array_agg(dialect) FILTER (WHERE fits), array_agg(body) FILTER (WHERE fits)
    INTO more, seqs, times, dialects, bodies FROM page;
  END IF;
  RETURN NEXT;
END
$$;
