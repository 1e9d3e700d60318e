-- A table of 100 columns: a key, 9 numbers and times, and 90 of text. A third of the text is codes
-- that repeat, a third is names of middling variety, and a third is phrases, some of them NULL.
-- Usage: psql -v rows=312500 -f wide.sql
SET client_encoding = 'UTF8';
DROP TABLE IF EXISTS wide;
SELECT setseed(0.42);
SELECT
    'CREATE TABLE wide AS SELECT i::bigint AS id, '
    || string_agg(format(definition, n, word), ', ' ORDER BY n, definition)
    || ' FROM generate_series(1, ' || :rows || ') AS i'
FROM
    (VALUES
        (30, $$%2$s AS code_%1$s$$),
        (30, $$%2$s || ' no. ' || (random() * 20000)::int AS name_%1$s$$),
        (30, $$CASE WHEN random() < 0.8
                    THEN concat_ws(' ', %2$s, %2$s, to_hex((random() * 2e9)::int), %2$s)
               END AS phrase_%1$s$$),
        (3, $$(random() * 100000)::int AS count_%1$s$$),
        (3, $$(random() * 5000)::numeric(12, 2) AS amount_%1$s$$),
        (3, $$timestamptz '2020-01-01 00:00+00' + random() * interval '1500 days' AS time_%1$s$$)
    ) AS kinds (columns, definition),
    generate_series(1, columns) AS n,
    format(
        '(%L::text[])[1 + floor(random() * 16)::int]',
        '{north,harbour,café,invoice,pending,Zürich,retail,express,'
        'oak,parcel,station,monthly,blue,returned,garden,wholesale}'
    ) AS word
\gexec
ALTER TABLE wide ADD PRIMARY KEY (id);
VACUUM ANALYZE wide;
