-- The statements that the schema still needs, in order. None changes what a row means, so its
-- version stays, and nodes of an earlier release can run beside these.
WITH owner AS (
    -- What a login role makes goes to the role that it is a member of, which outlasts a password.
    SELECT schema.oid AS schema, nspowner, me.oid AS me,
           CASE WHEN nspowner <> me.oid OR rolsuper THEN nspowner ELSE datdba END::regrole AS role
    FROM pg_namespace schema, pg_database, pg_roles me
    WHERE nspname = 'fanq' AND datname = current_database() AND rolname = current_user
), heir AS (
    SELECT * FROM owner
    WHERE role <> me AND pg_has_role(role, 'USAGE') AND pg_has_role(
        role, CASE WHEN current_setting('server_version_num')::int < 160000 THEN 'MEMBER' ELSE 'SET' END)
), steps (stage, step) AS (
    -- A publication refuses to update a table that has no key.
    SELECT 0, 'ALTER TABLE fanq.topology REPLICA IDENTITY FULL'
    FROM pg_class WHERE oid = to_regclass('fanq.topology') AND relreplident <> 'f'
    UNION ALL
    SELECT 0, 'ALTER TABLE fanq.nodes ADD session integer'
    WHERE NOT EXISTS (
        SELECT FROM pg_attribute WHERE attrelid = to_regclass('fanq.nodes') AND attname = 'session')
    UNION ALL
    SELECT 0, 'ALTER TABLE fanq.nodes ADD users_seen bigint'
    WHERE NOT EXISTS (
        SELECT FROM pg_attribute WHERE attrelid = to_regclass('fanq.nodes') AND attname = 'users_seen')
    UNION ALL
    SELECT 0, 'CREATE TABLE fanq.users (revision bigint PRIMARY KEY, document text);
        INSERT INTO fanq.users VALUES (0, NULL)'
    WHERE to_regclass('fanq.users') IS NULL
    UNION ALL
    SELECT 0, 'CREATE TABLE fanq.gone_nodes (
        name text PRIMARY KEY, version text NOT NULL, removed_at timestamptz NOT NULL)'
    WHERE to_regclass('fanq.gone_nodes') IS NULL
    UNION ALL
    SELECT 1, format('ALTER SCHEMA fanq OWNER TO %s', role) FROM heir WHERE nspowner = me
    UNION ALL
    SELECT 2, format('ALTER FUNCTION %s OWNER TO %s', oid::regprocedure, role)
    FROM heir, pg_proc WHERE pronamespace = schema AND proowner = me
    UNION ALL
    SELECT 3, format('ALTER TABLE %s OWNER TO %s', oid::regclass, role)
    FROM heir, pg_class WHERE relnamespace = schema AND relkind = 'r' AND relowner = me
)
-- A transaction can hold only so many locks.
SELECT step FROM steps ORDER BY stage LIMIT 100
