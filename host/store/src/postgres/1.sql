-- Format 1. Each function is one transaction and is called in one statement, so a host that freezes
-- between two calls holds no lock.

-- One row.
CREATE TABLE flatrun.meta (
    format integer NOT NULL,
    edition bigint NOT NULL DEFAULT 0,
    departures bigint NOT NULL DEFAULT 0
);
INSERT INTO flatrun.meta (format) VALUES (0);

-- A claim stands for as long as its owner has a row here.
CREATE TABLE flatrun.hosts (
    id bigint PRIMARY KEY,
    -- The machine and process, for people.
    name text NOT NULL,
    expires timestamptz NOT NULL,
    -- As it was when the host joined.
    era text NOT NULL
);

-- Each host's last send, and its last commit to the hosts' own journal, so that one whose answer was
-- lost is known when it comes again. They are apart from `hosts`, so that they hold up no renewal.
CREATE TABLE flatrun.receipts (
    host bigint PRIMARY KEY REFERENCES flatrun.hosts ON DELETE CASCADE,
    sends bigint NOT NULL DEFAULT 0,
    stamp bigint NOT NULL DEFAULT 0
);

-- A row whose `seq` is 0 is only a claim. It is due, so that a host clears it away if its owner dies.
CREATE TABLE flatrun.sessions (
    id text COLLATE "C" PRIMARY KEY,
    owner bigint,
    seq bigint NOT NULL DEFAULT 0,
    at bigint NOT NULL DEFAULT 0,
    state text NOT NULL DEFAULT 'idle',
    turn bigint NOT NULL DEFAULT 0,
    due bigint DEFAULT 0,
    -- Names the last commit, as a receipt does.
    stamp bigint NOT NULL DEFAULT 0
) WITH (fillfactor = 70);
CREATE INDEX sessions_due ON flatrun.sessions (due, id) WHERE due IS NOT NULL;
-- The hosts' own journal, which has no owner.
INSERT INTO flatrun.sessions (id, due) VALUES ('', NULL);

-- Runs of JSON lines, by the number of the last record in each.
CREATE TABLE flatrun.journal (
    session text COLLATE "C",
    seq bigint,
    lines text NOT NULL,
    PRIMARY KEY (session, seq)
);

-- KV, cells and the other tables that follow from a journal.
CREATE TABLE flatrun.entries (
    session text COLLATE "C",
    kind "char",
    key bytea,
    value bytea NOT NULL,
    PRIMARY KEY (session, kind, key)
);
CREATE INDEX entries_blobs ON flatrun.entries (key) WHERE kind IN ('a', 'p');

CREATE TABLE flatrun.blobs (
    digest bytea PRIMARY KEY,
    bytes bytea NOT NULL
);

CREATE TABLE flatrun.mail (
    recipient bigint,
    id bigint GENERATED ALWAYS AS IDENTITY,
    sender bigint NOT NULL,
    body bytea NOT NULL,
    PRIMARY KEY (recipient, id)
);

-- A journal that has lost its row here would fail the first commit of the next session with its id.
CREATE FUNCTION flatrun.refuse_deletion() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE 'a session is more than this row' USING HINT = 'Use `flatrun delete` or `flatrun prune`.';
END $$;
CREATE TRIGGER refuse_deletion AFTER DELETE ON flatrun.sessions
    FOR EACH ROW WHEN (OLD.seq > 0 OR OLD.id = '') EXECUTE FUNCTION flatrun.refuse_deletion();

-- It changes whenever commits of this connection's kind may have been lost. A fail-over begins a new
-- timeline, which names the log's files. It also resets the statistics, as does a crash.
CREATE FUNCTION flatrun.era() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('synchronous_commit') <> 'off' THEN
        BEGIN
            RETURN left(pg_walfile_name(pg_current_wal_lsn()), 8);
        EXCEPTION WHEN OTHERS THEN
            -- Some managed servers do not show their log.
        END;
    END IF;
    RETURN coalesce(extract(epoch FROM pg_stat_get_bgwriter_stat_reset_time()), 0);
END $$;

CREATE FUNCTION flatrun.add_host(me bigint, name text, lease double precision) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO flatrun.hosts VALUES (me, name, clock_timestamp() + make_interval(secs => lease), flatrun.era());
    INSERT INTO flatrun.receipts (host) VALUES (me);
    NOTIFY flatrun;
END $$;

CREATE FUNCTION flatrun.check_lease(me bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM flatrun.hosts WHERE id = me AND expires > clock_timestamp()) THEN
        RAISE 'its lease has run out' USING ERRCODE = 'FR001';
    END IF;
END $$;

-- What a host remembers of its claims, sessions and mail holds only within its era.
CREATE FUNCTION flatrun.check_era(me bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM flatrun.check_lease(me);
    IF (SELECT era FROM flatrun.hosts WHERE id = me) <> flatrun.era() THEN
        RAISE 'the database has failed over or crashed, and may have lost commits' USING ERRCODE = 'FR001';
    END IF;
END $$;

CREATE FUNCTION flatrun.claim(me bigint, wanted text) RETURNS flatrun.sessions LANGUAGE plpgsql AS $$
DECLARE
    held flatrun.sessions;
BEGIN
    PERFORM flatrun.check_lease(me);
    LOOP
        SELECT * INTO held FROM flatrun.sessions WHERE id = wanted;
        IF NOT FOUND THEN
            INSERT INTO flatrun.sessions (id, owner) VALUES (wanted, me)
                ON CONFLICT DO NOTHING RETURNING * INTO held;
        ELSIF NOT EXISTS (SELECT FROM flatrun.hosts WHERE id = held.owner) THEN
            UPDATE flatrun.sessions SET owner = me
                WHERE id = wanted AND owner IS NOT DISTINCT FROM held.owner RETURNING * INTO held;
        END IF;
        IF FOUND THEN
            RETURN held;
        END IF;
    END LOOP;
END $$;

CREATE FUNCTION flatrun.announce_departure() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE flatrun.meta SET departures = departures + 1;
    NOTIFY flatrun;
END $$;

CREATE FUNCTION flatrun.release(me bigint, ids text[], urgently boolean) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM flatrun.sessions WHERE id = ANY (ids) AND owner = me AND seq = 0;
    UPDATE flatrun.sessions SET owner = NULL WHERE id = ANY (ids) AND owner = me;
    IF urgently THEN
        PERFORM flatrun.announce_departure();
    END IF;
END $$;

-- The arrays of each table run in step. An entry with no value is removed. Most commits have one
-- session and one row, for which a loop costs a third less than `unnest`.
CREATE FUNCTION flatrun.commit(
    me bigint, mark bigint, is_new_edition boolean,
    ids text[], afters bigint[], seqs bigint[], ats bigint[], states text[], turns bigint[], dues bigint[],
    line_ids text[], line_seqs bigint[], line_texts text[],
    entry_ids text[], entry_kinds "char"[], entry_keys bytea[], entry_values bytea[],
    digests bytea[], contents bytea[]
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
            SET seq = seqs[i], at = ats[i], state = states[i], turn = turns[i], due = dues[i], stamp = mark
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
    END IF;
    IF is_new_edition THEN
        UPDATE flatrun.meta SET edition = edition + 1;
        NOTIFY flatrun;
    END IF;
END $$;

-- The rows after record `after`, until about `bytes` are read.
CREATE FUNCTION flatrun.read_journal(wanted text, after bigint, bytes bigint)
RETURNS SETOF flatrun.journal LANGUAGE plpgsql STABLE AS $$
DECLARE
    run flatrun.journal;
BEGIN
    FOR run IN SELECT * FROM flatrun.journal WHERE session = wanted AND seq > after ORDER BY seq LOOP
        RETURN NEXT run;
        bytes := bytes - octet_length(run.lines);
        EXIT WHEN bytes <= 0;
    END LOOP;
END $$;

-- Erases those of the sessions that `holder` has, and leaves its claims.
CREATE FUNCTION flatrun.erase(holder bigint, ids text[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    WITH held AS (
        UPDATE flatrun.sessions SET seq = 0, at = 0, state = 'idle', turn = 0, due = 0
            WHERE id = ANY (ids) AND owner = holder RETURNING id
    )
    SELECT array_agg(id) INTO ids FROM held;
    DELETE FROM flatrun.journal WHERE session = ANY (ids);
    DELETE FROM flatrun.entries WHERE session = ANY (ids);
END $$;

CREATE FUNCTION flatrun.erase_blobs(spared bytea[], host_seq bigint) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    unused bytea[];
BEGIN
    -- Found first, so that commits wait only while these few are looked at again.
    SELECT array_agg(digest) INTO unused FROM flatrun.blobs WHERE digest <> ALL (spared)
        AND NOT EXISTS (SELECT FROM flatrun.entries WHERE kind IN ('a', 'p') AND key = digest);
    IF unused IS NULL THEN
        RETURN true;
    END IF;
    PERFORM pg_advisory_xact_lock(1718378868, 1);
    IF (SELECT seq FROM flatrun.sessions WHERE id = '') <> host_seq THEN
        RETURN false;
    END IF;
    DELETE FROM flatrun.blobs WHERE digest = ANY (unused)
        AND NOT EXISTS (SELECT FROM flatrun.entries WHERE kind IN ('a', 'p') AND key = digest);
    RETURN true;
END $$;

CREATE FUNCTION flatrun.send(me bigint, number bigint, recipients bigint[], bodies bytea[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE flatrun.receipts SET sends = number WHERE host = me AND sends < number;
    IF FOUND THEN
        INSERT INTO flatrun.mail (recipient, sender, body)
            SELECT recipient, me, body
            FROM unnest(recipients, bodies) WITH ORDINALITY AS _ (recipient, body, place)
            WHERE recipient IN (SELECT id FROM flatrun.hosts) ORDER BY place;
        PERFORM pg_notify('flatrun ' || recipient, '') FROM unnest(recipients) AS recipient;
    END IF;
    PERFORM flatrun.check_lease(me);
END $$;

-- Removes `leaving`, and each host whose lease has run out. One that leaves `quietly` never had a session.
CREATE FUNCTION flatrun.remove_hosts(leaving bigint, quietly boolean) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    gone bigint;
    unfinished bytea;
BEGIN
    FOR gone IN SELECT id FROM flatrun.hosts WHERE id = leaving OR expires < clock_timestamp() ORDER BY id LOOP
        -- A host that froze in the middle of a call may hold locks, and one that listens holds back notices.
        PERFORM pg_terminate_backend(pid) FROM pg_stat_activity
            WHERE application_name = 'flatrun ' || gone AND usename = current_user AND pid <> pg_backend_pid();
        DELETE FROM flatrun.hosts WHERE id = gone AND (id = leaving OR expires < clock_timestamp());
        CONTINUE WHEN NOT FOUND;
        DELETE FROM flatrun.mail WHERE recipient NOT IN (SELECT id FROM flatrun.hosts);
        -- Whoever has the claim on `.` may have been making sessions, which nobody must take up half made.
        IF EXISTS (SELECT FROM flatrun.sessions WHERE id = '.' AND owner = gone) THEN
            DELETE FROM flatrun.entries WHERE session = '' AND kind = 'k' AND key = 'history\000unfinished'
                RETURNING value INTO unfinished;
            PERFORM flatrun.erase(gone, ARRAY(SELECT json_array_elements_text(convert_from(unfinished, 'UTF8')::json)));
        END IF;
        IF gone IS DISTINCT FROM leaving OR NOT quietly THEN
            PERFORM flatrun.announce_departure();
        END IF;
        NOTIFY flatrun;
    END LOOP;
END $$;
