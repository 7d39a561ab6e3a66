-- Format 2: how each session's last turn ended and what has failed in it, and which blobs may be unused.

LOCK TABLE flatrun.hosts, flatrun.sessions;

-- Hosts of format 1 lose their leases here. Their `add_host` gives no format, so they get no other.
UPDATE flatrun.hosts SET expires = '-infinity';
SELECT flatrun.remove_hosts(NULL, false);
ALTER TABLE flatrun.hosts ADD COLUMN format integer NOT NULL;

DROP FUNCTION flatrun.add_host;
CREATE FUNCTION flatrun.add_host(me bigint, name text, lease double precision, format integer)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO flatrun.hosts
        VALUES (me, name, clock_timestamp() + make_interval(secs => lease), flatrun.era(), format);
    INSERT INTO flatrun.receipts (host) VALUES (me);
    NOTIFY flatrun;
END $$;

-- `last_turn` and `failed` are JSON, as text since a reason may hold what `jsonb` cannot. The other two
-- follow from `failed`, for the indexes.
ALTER TABLE flatrun.sessions
    ADD COLUMN last_turn text,
    ADD COLUMN failed text,
    ADD COLUMN failed_at bigint,
    ADD COLUMN held boolean NOT NULL DEFAULT false;
CREATE INDEX sessions_failed ON flatrun.sessions (failed_at, id) WHERE failed_at IS NOT NULL;
CREATE INDEX sessions_held ON flatrun.sessions (id) WHERE held;

-- Hosts fill those columns from the journals, up to this id so far. It is null when they are done.
ALTER TABLE flatrun.meta ADD COLUMN upgraded text;
UPDATE flatrun.meta SET upgraded = '' WHERE EXISTS (SELECT FROM flatrun.journal WHERE session > '');

-- The blobs that were stored without a session, or have lost one. No other can be unused.
CREATE TABLE flatrun.loose (
    digest bytea PRIMARY KEY
);

CREATE FUNCTION flatrun.is_used(digest bytea) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RETURN EXISTS (SELECT FROM flatrun.entries WHERE kind IN ('a', 'p') AND key = digest);
END $$;

INSERT INTO flatrun.loose SELECT digest FROM flatrun.blobs WHERE NOT flatrun.is_used(digest);

-- Stores a page of rebuilt sessions, unless another host has done so.
CREATE FUNCTION flatrun.upgrade(
    me bigint, done text, through text,
    ids text[], states text[], last_turns text[], failures text[], failed_ats bigint[], helds boolean[],
    entry_ids text[], entry_kinds "char"[], entry_keys bytea[], entry_values bytea[]
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM flatrun.check_lease(me);
    UPDATE flatrun.meta SET upgraded = through WHERE upgraded = done;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    FOR i IN 1..cardinality(ids) LOOP
        UPDATE flatrun.sessions
            SET state = states[i], last_turn = last_turns[i], failed = failures[i], failed_at = failed_ats[i],
                held = helds[i]
            WHERE id = ids[i];
    END LOOP;
    INSERT INTO flatrun.entries SELECT * FROM unnest(entry_ids, entry_kinds, entry_keys, entry_values)
        ON CONFLICT (session, kind, key) DO UPDATE SET value = excluded.value;
END $$;

DROP FUNCTION flatrun.commit;
-- The arrays of each table run in step. An entry with no value is removed. Most commits have one
-- session and one row, for which a loop costs a third less than `unnest`.
CREATE FUNCTION flatrun.commit(
    me bigint, mark bigint, is_new_edition boolean,
    ids text[], afters bigint[], seqs bigint[], ats bigint[], states text[], turns bigint[], dues bigint[],
    last_turns text[], failures text[], failed_ats bigint[], helds boolean[],
    line_ids text[], line_seqs bigint[], line_texts text[],
    entry_ids text[], entry_kinds "char"[], entry_keys bytea[], entry_values bytea[],
    digests bytea[], contents bytea[], loose_digests bytea[]
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    stored flatrun.sessions;
BEGIN
    IF entry_kinds && '{a,p}' OR cardinality(digests) > 0 THEN
        -- Keeps `erase_blobs` from those that this commit finds stored.
        PERFORM pg_advisory_xact_lock_shared(1718378868, 1);
    END IF;
    IF '' = ANY (ids) THEN
        -- No claim fences this journal. The lock on this row keeps its writer from being removed meanwhile.
        UPDATE flatrun.receipts SET stamp = mark WHERE host = me AND stamp <> mark;
        IF NOT FOUND THEN
            PERFORM flatrun.check_lease(me);
            RETURN;
        END IF;
    END IF;
    FOR i IN 1..cardinality(ids) LOOP
        UPDATE flatrun.sessions
            SET seq = seqs[i], at = ats[i], state = states[i], turn = turns[i], due = dues[i], stamp = mark,
                last_turn = last_turns[i], failed = failures[i], failed_at = failed_ats[i], held = helds[i]
            WHERE id = ids[i] AND seq = afters[i] AND stamp <> mark AND (owner = me OR id = '')
                AND EXISTS (SELECT FROM flatrun.hosts WHERE id = me AND expires > clock_timestamp());
        CONTINUE WHEN FOUND;
        PERFORM flatrun.check_lease(me);
        SELECT * INTO stored FROM flatrun.sessions WHERE id = ids[i];
        IF stored.stamp = mark THEN
            RETURN;
        ELSIF ids[i] <> '' AND stored.owner IS DISTINCT FROM me THEN
            RAISE 'its claim on `%` is gone', ids[i] USING ERRCODE = 'FR001';
        ELSIF stored.seq = afters[i] THEN
            RAISE 'its lease was renewed too late' USING ERRCODE = 'FR001';
        END IF;
        RAISE '`%` is at record %, and a commit expected %', ids[i], stored.seq, afters[i] USING ERRCODE = 'FR002';
    END LOOP;
    FOR i IN 1..cardinality(line_ids) LOOP
        INSERT INTO flatrun.journal VALUES (line_ids[i], line_seqs[i], line_texts[i]);
    END LOOP;
    FOR i IN 1..cardinality(entry_ids) LOOP
        IF entry_values[i] IS NULL THEN
            DELETE FROM flatrun.entries WHERE session = entry_ids[i] AND kind = entry_kinds[i] AND key = entry_keys[i];
        ELSE
            INSERT INTO flatrun.entries VALUES (entry_ids[i], entry_kinds[i], entry_keys[i], entry_values[i])
                ON CONFLICT (session, kind, key) DO UPDATE SET value = excluded.value;
        END IF;
    END LOOP;
    IF cardinality(digests) > 0 THEN
        INSERT INTO flatrun.blobs SELECT * FROM unnest(digests, contents) ON CONFLICT DO NOTHING;
        INSERT INTO flatrun.loose SELECT unnest(loose_digests) ON CONFLICT DO NOTHING;
    END IF;
    IF is_new_edition THEN
        UPDATE flatrun.meta SET edition = edition + 1;
        NOTIFY flatrun;
    END IF;
END $$;

-- Erases those of the sessions that `holder` has, and leaves its claims.
CREATE OR REPLACE FUNCTION flatrun.erase(holder bigint, ids text[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    WITH emptied AS (
        UPDATE flatrun.sessions
            SET seq = 0, at = 0, state = 'idle', turn = 0, due = 0,
                last_turn = NULL, failed = NULL, failed_at = NULL, held = false
            WHERE id = ANY (ids) AND owner = holder RETURNING id
    )
    SELECT array_agg(id) INTO ids FROM emptied;
    DELETE FROM flatrun.journal WHERE session = ANY (ids);
    WITH erased AS (DELETE FROM flatrun.entries WHERE session = ANY (ids) RETURNING kind, key)
    INSERT INTO flatrun.loose SELECT DISTINCT key FROM erased WHERE kind IN ('a', 'p') ORDER BY key
        ON CONFLICT DO NOTHING;
END $$;

CREATE FUNCTION flatrun.unused_blobs(spared bytea[]) RETURNS SETOF bytea LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM flatrun.loose WHERE digest <> ALL (spared) AND flatrun.is_used(digest);
    RETURN QUERY SELECT digest FROM flatrun.loose WHERE digest <> ALL (spared);
END $$;

DROP FUNCTION flatrun.erase_blobs;
CREATE FUNCTION flatrun.erase_blobs(digests bytea[], host_seq bigint) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(1718378868, 1);
    IF (SELECT seq FROM flatrun.sessions WHERE id = '') <> host_seq THEN
        RETURN false;
    END IF;
    DELETE FROM flatrun.blobs WHERE digest = ANY (digests) AND NOT flatrun.is_used(digest);
    DELETE FROM flatrun.loose WHERE digest = ANY (digests);
    RETURN true;
END $$;
