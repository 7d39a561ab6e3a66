-- Format 2: how each session's last turn ended and what has failed in it, which blobs may be unused,
-- and the order of queued work and of search indexes.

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

-- Queued work and search indexes are read across sessions, in the order of each entry's key and value joined.
CREATE INDEX entries_queued ON flatrun.entries ((key || value)) WHERE kind = 'q';
CREATE INDEX entries_indexed ON flatrun.entries ((key || value)) WHERE kind = 'i';
-- The version of the list of search indexes, which is in the hosts' own KV.
ALTER TABLE flatrun.meta ADD COLUMN indexes bigint NOT NULL DEFAULT 0;

-- Replaces that list, unless another host has, and writes or removes rows of the indexes. A row is written
-- only if the KV value that it was made from still starts as `sources` has it.
CREATE FUNCTION flatrun.change_indexes(
    me bigint, list_key bytea, old_list bytea, new_list bytea, version bigint, compared integer,
    ids text[], row_keys bytea[], row_values bytea[], source_keys bytea[], sources bytea[]
) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    PERFORM flatrun.check_lease(me);
    PERFORM pg_advisory_xact_lock(1718378868, 2);
    IF EXISTS (SELECT FROM flatrun.entries WHERE session = '' AND kind = 'k' AND key = list_key AND value <> old_list) THEN
        RETURN false;
    END IF;
    INSERT INTO flatrun.entries VALUES ('', 'k', list_key, new_list)
        ON CONFLICT (session, kind, key) DO UPDATE SET value = excluded.value;
    UPDATE flatrun.meta SET indexes = version WHERE indexes <> version;
    FOR i IN 1..cardinality(ids) LOOP
        IF row_values[i] IS NULL THEN
            DELETE FROM flatrun.entries WHERE session = ids[i] AND kind = 'i' AND key = row_keys[i];
        ELSE
            INSERT INTO flatrun.entries SELECT session, 'i', row_keys[i], row_values[i] FROM flatrun.entries
                WHERE session = ids[i] AND kind = 'k' AND key = source_keys[i]
                    AND substring(value FOR compared) = sources[i]
                ON CONFLICT DO NOTHING;
        END IF;
    END LOOP;
    RETURN true;
END $$;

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
-- session and one row, for which a loop costs a third less than `unnest`. It writes nothing, and gives false,
-- if the entries were made for another version of the search indexes.
CREATE FUNCTION flatrun.commit(
    me bigint, mark bigint, is_new_edition boolean,
    ids text[], afters bigint[], seqs bigint[], ats bigint[], states text[], turns bigint[], dues bigint[],
    last_turns text[], failures text[], failed_ats bigint[], helds boolean[],
    line_ids text[], line_seqs bigint[], line_texts text[],
    entry_ids text[], entry_kinds "char"[], entry_keys bytea[], entry_values bytea[],
    digests bytea[], contents bytea[], loose_digests bytea[], indexes_version bigint
) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    stored flatrun.sessions;
BEGIN
    IF 'k' = ANY (entry_kinds) THEN
        -- Keeps `change_indexes` out until this commit is over.
        PERFORM pg_advisory_xact_lock_shared(1718378868, 2);
        IF (SELECT indexes FROM flatrun.meta) <> indexes_version THEN
            RETURN false;
        END IF;
    END IF;
    IF entry_kinds && '{a,p}' OR cardinality(digests) > 0 THEN
        -- Keeps `erase_blobs` from those that this commit finds stored.
        PERFORM pg_advisory_xact_lock_shared(1718378868, 1);
    END IF;
    IF '' = ANY (ids) THEN
        -- No claim fences this journal. The lock on this row keeps its writer from being removed meanwhile.
        UPDATE flatrun.receipts SET stamp = mark WHERE host = me AND stamp <> mark;
        IF NOT FOUND THEN
            PERFORM flatrun.check_lease(me);
            RETURN true;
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
            RETURN true;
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
    RETURN true;
END $$;

-- Erases those of the sessions that `holder` has, and leaves its claims.
CREATE OR REPLACE FUNCTION flatrun.erase(holder bigint, ids text[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(1718378868, 2);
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
