
-- What follows is derived from events, on the first read that needs it, and holds no payload. See `history.rs`.

-- What a session's history comes to, up to the event `through` and so many replacements.
CREATE TABLE ctx_session.digests (
  life bigint PRIMARY KEY,
  through bigint NOT NULL,
  replacements bigint NOT NULL,
  digest bytea NOT NULL
) WITH (fillfactor = 70);

CREATE TABLE ctx_session.notes (
  life bigint,
  seq bigint,
  -- The event's `replaced`, or 0.
  version bigint NOT NULL,
  note bytea NOT NULL,
  PRIMARY KEY (life, seq)
);

-- Finds the call for a result, however long ago it was made. A row counts while its note has that version.
CREATE TABLE ctx_session.tool_uses (
  life bigint,
  tool bigint,
  is_call bool,
  seq bigint,
  version bigint,
  PRIMARY KEY (life, tool, is_call, seq, version)
);

-- A session with its digest and newest notes, and its state if that is wanted, from one snapshot.
CREATE FUNCTION ctx_session.head(p_tenant text, p_app text, p_user text, p_id text, p_state bool) RETURNS TABLE (
  session ctx_session.sessions, keys text[], "values" bytea[], digest bytea, digested_replacements bigint, notes bytea[]
) LANGUAGE plpgsql STABLE ROWS 1
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
BEGIN
  SELECT * INTO session FROM ctx_session.sessions s
  WHERE (s.tenant, s.app, s.user_id, s.id) = (p_tenant, p_app, p_user, p_id)
    AND (s.expire_time IS NULL OR s.expire_time > now());
  IF NOT FOUND THEN
    RETURN;
  END IF;
  IF p_state THEN
    SELECT array_agg(v.key), array_agg(v.value) INTO keys, "values"
    FROM ctx_session.visible_state(p_tenant, p_app, p_user, session.life) v;
  END IF;
  SELECT d.digest, d.replacements INTO digest, digested_replacements FROM ctx_session.digests d WHERE d.life = session.life;
  notes := ARRAY(SELECT n.note FROM ctx_session.notes n WHERE n.life = session.life AND n.seq > session.last_seq - 80);
  RETURN NEXT;
END
$$;

-- The given events in the given order, as far as they fit `p_bytes`. The first always fits.
CREATE FUNCTION ctx_session.pick(
  p_life bigint, p_seqs bigint[], p_bytes bigint,
  OUT seqs bigint[], OUT versions bigint[], OUT times float8[], OUT dialects smallint[], OUT bodies bytea[]
) LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
BEGIN
  SELECT array_agg(seq), array_agg(coalesce(replaced, 0)), array_agg(time), array_agg(dialect), array_agg(body)
  INTO seqs, versions, times, dialects, bodies
  FROM (SELECT e.*, row_number() OVER w = 1 OR sum(octet_length(body)) OVER w <= p_bytes AS fits
        FROM unnest(p_seqs) wanted(seq), LATERAL (
          SELECT seq, replaced, time, dialect, body FROM ctx_session.events WHERE life = p_life AND seq = wanted.seq LIMIT 1) e
        WINDOW w AS (ROWS UNBOUNDED PRECEDING)) page
  WHERE fits;
END
$$;

-- The next events after a cursor: those replaced, in the order of replacement, then new ones. It stops at the cursor
-- `to_seq` and `to_replacements`, which is the session's own if the arguments for it are null.
CREATE FUNCTION ctx_session.changes(
  p_life bigint, p_seq bigint, p_replacements bigint, p_to_seq bigint, p_to_replacements bigint, p_bytes bigint
) RETURNS TABLE (
  to_seq bigint, to_replacements bigint, seqs bigint[], versions bigint[], times float8[], dialects smallint[], bodies bytea[]
) LANGUAGE plpgsql STABLE ROWS 1
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off
SET jit = off AS $$
DECLARE
  most CONSTANT int := 1000;
  wanted bigint[] := '{}';
BEGIN
  SELECT coalesce(p_to_seq, s.last_seq), coalesce(p_to_replacements, s.replacements) INTO to_seq, to_replacements
  FROM ctx_session.sessions s WHERE s.life = p_life AND (s.expire_time IS NULL OR s.expire_time > now());
  IF NOT FOUND THEN
    RETURN;
  END IF;
  IF p_replacements < to_replacements THEN
    wanted := ARRAY(SELECT e.seq FROM ctx_session.events e
                    WHERE e.life = p_life AND e.replaced > p_replacements AND e.replaced <= to_replacements AND e.seq + 0 <= p_seq
                    ORDER BY e.replaced LIMIT most);
  END IF;
  wanted := wanted || ARRAY(SELECT generate_series(p_seq + 1, least(to_seq, p_seq + most - cardinality(wanted))));
  RETURN QUERY SELECT to_seq, to_replacements, p.* FROM ctx_session.pick(p_life, wanted, p_bytes) p;
END
$$;

-- Replicas may do this side by side, so nothing is overwritten by what is older.
CREATE FUNCTION ctx_session.save_notes(
  p_life bigint, p_through bigint, p_replacements bigint, p_digest bytea, n_seq bigint[], n_version bigint[], n_note bytea[],
  t_tool bigint[], t_is_call bool[], t_seq bigint[], t_version bigint[]
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  -- This lock holds off a deletion, and no append.
  PERFORM FROM ctx_session.sessions WHERE life = p_life FOR KEY SHARE;
  IF NOT FOUND THEN
    RETURN;
  END IF;
  -- What a crash loses is derived again.
  SET LOCAL synchronous_commit = off;
  INSERT INTO ctx_session.digests AS d VALUES (p_life, p_through, p_replacements, p_digest)
  ON CONFLICT (life) DO UPDATE SET through = p_through, replacements = p_replacements, digest = p_digest
  WHERE d.through <= p_through AND d.replacements <= p_replacements;
  INSERT INTO ctx_session.notes AS n SELECT p_life, unnest(n_seq), unnest(n_version), unnest(n_note)
  ON CONFLICT (life, seq) DO UPDATE SET version = excluded.version, note = excluded.note WHERE n.version < excluded.version;
  INSERT INTO ctx_session.tool_uses SELECT p_life, unnest(t_tool), unnest(t_is_call), unnest(t_seq), unnest(t_version)
  ON CONFLICT DO NOTHING;
END
$$;

-- The notes in some runs of sequence numbers.
CREATE FUNCTION ctx_session.notes_in(p_life bigint, p_firsts bigint[], p_lasts bigint[]) RETURNS bytea[]
LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
BEGIN
  RETURN ARRAY(SELECT note FROM unnest(p_firsts, p_lasts) run(first, last), LATERAL (
    SELECT note FROM ctx_session.notes WHERE life = p_life AND seq BETWEEN run.first AND run.last OFFSET 0) n);
END
$$;

-- For each tool key and event, the live notes of: the call at or before it, the next call, and the last result between.
CREATE FUNCTION ctx_session.tool_notes(p_life bigint, p_tools bigint[], p_seqs bigint[], p_firsts bigint[], p_lasts bigint[])
RETURNS bytea[] LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off
SET jit = off AS $$
DECLARE
  live int8multirange := (SELECT range_agg(int8range(first, last, '[]')) FROM unnest(p_firsts, p_lasts) run(first, last));
BEGIN
  RETURN ARRAY(
    WITH uses AS NOT MATERIALIZED (
      SELECT tool, is_call, seq FROM ctx_session.tool_uses u WHERE life = p_life AND seq <@ live
        AND version = (SELECT version FROM ctx_session.notes WHERE life = p_life AND seq = u.seq))
    SELECT (SELECT note FROM ctx_session.notes WHERE life = p_life AND seq = hit)
    FROM unnest(p_tools, p_seqs) w(tool, seq)
    LEFT JOIN LATERAL (SELECT seq FROM uses WHERE tool = w.tool AND is_call AND seq <= w.seq ORDER BY seq DESC LIMIT 1) made ON true
    LEFT JOIN LATERAL (SELECT seq FROM uses WHERE tool = w.tool AND is_call AND seq > w.seq ORDER BY seq LIMIT 1) reused ON true
    LEFT JOIN LATERAL (SELECT seq FROM uses WHERE tool = w.tool AND NOT is_call AND seq > w.seq
                       AND seq < coalesce(reused.seq, upper(live)) ORDER BY seq DESC LIMIT 1) answered ON true,
    unnest(ARRAY[made.seq, reused.seq, answered.seq]) hit WHERE hit IS NOT NULL);
END
$$;
