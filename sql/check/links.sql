-- A row for each broken link between the tables, which keys would prevent if the bulk tables had them.
-- The rules themselves are checked in Python.
WITH
    named AS (
        SELECT population.*, coalesce(run.name, '(run ' || run_id || ')') || ':' || label AS subject
        FROM population LEFT JOIN run USING (run_id)
    ),
    row_counts AS (
        SELECT 'rule' AS "table", population_id, count(*) AS rows FROM rule GROUP BY ALL
        UNION ALL SELECT 'condition', population_id, count(*) FROM condition GROUP BY ALL
        UNION ALL SELECT 'effect', population_id, count(*) FROM effect GROUP BY ALL
        UNION ALL SELECT 'mark', population_id, count(*) FROM mark GROUP BY ALL
        UNION ALL SELECT 'verdict', population_id, count(*) FROM verdict GROUP BY ALL
    )
SELECT subject, 'its run is missing' AS problem FROM named ANTI JOIN run USING (run_id)
UNION ALL
SELECT p.subject, 'its source is missing, or is not an earlier population of its run'
FROM named AS p LEFT JOIN population AS source ON source.population_id = p.source_id
WHERE p.source_id IS NOT NULL AND NOT coalesce(source.run_id = p.run_id AND p.source_id < p.population_id, false)
UNION ALL
SELECT p.subject, 'its parts_id names the wrong population'
FROM named AS p LEFT JOIN population AS source ON source.population_id = p.source_id
WHERE p.parts_id <> if(p.source_id IS NULL, p.population_id, source.parts_id)
UNION ALL
SELECT subject, format('it should have {} rules, but has {}', rules, coalesce(rows, 0))
FROM named LEFT JOIN (FROM row_counts WHERE "table" = 'rule') USING (population_id)
WHERE rules <> coalesce(rows, 0)
UNION ALL
SELECT "table", format('{} rows belong to population {}, which is missing', rows, population_id)
FROM row_counts ANTI JOIN population USING (population_id)
UNION ALL
SELECT subject, format('it has {} rows in {}, where it should have none', rows, "table")
FROM row_counts JOIN named USING (population_id)
WHERE if(source_id IS NULL, "table" = 'verdict', "table" IN ('condition', 'effect', 'mark'))
UNION ALL
SELECT "table", format('{} rows belong to run {}, which is missing', count(*), run_id)
FROM (
    SELECT 'metric' AS "table", run_id FROM metric
    UNION ALL SELECT 'transition', run_id FROM transition
    UNION ALL SELECT 'ancestor', run_id FROM ancestor
)
ANTI JOIN run USING (run_id)
GROUP BY "table", run_id
UNION ALL
SELECT DISTINCT run.name, format('it has metrics for {}, a population that is missing', label)
FROM metric JOIN run USING (run_id) ANTI JOIN population USING (run_id, label)
WHERE label IS NOT NULL
ORDER BY ALL
