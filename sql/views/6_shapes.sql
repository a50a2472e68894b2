-- Each rule of some populations with its `shape`: FROM rule_shapes([population_id, ...])
-- Two rules are the same rule if their shapes are equal, whatever learned them.
-- Statistics, marks, counts and probabilities are left out.
-- An outcome is JSON text, because lists of lists are slow to sort and search.
CREATE OR REPLACE MACRO rule_shapes(ids) AS TABLE
    WITH
        chosen AS (SELECT population_id, parts_id, run_id FROM population WHERE list_contains(ids, population_id)),
        conditions AS (
            SELECT
                population_id AS parts_id, rule_no,
                list_sort(list(concat_ws(':', attribute, symbol, up_to))) AS cells
            FROM condition WHERE population_id IN (SELECT parts_id FROM chosen)
            GROUP BY ALL
        ),
        outcomes AS (
            SELECT
                population_id AS parts_id, rule_no, outcome,
                to_json(list_sort(list(attribute || ':' || symbol)))::VARCHAR AS cells,
                count(probability) > 0 AS distribution
            FROM effect WHERE population_id IN (SELECT parts_id FROM chosen)
            GROUP BY ALL
        ),
        effects AS (
            SELECT parts_id, rule_no, list_sort(list(cells)) AS outcomes, bool_or(distribution) AS distribution
            FROM outcomes GROUP BY ALL
        )
    SELECT
        run_id, r.*,
        coalesce(c.cells, []) AS shape_condition,
        coalesce(phenotype(genotype)::VARCHAR, concat(actions::VARCHAR, shares::VARCHAR)) AS shape_actions,
        -- An outcome in which nothing changes has no rows.
        CASE WHEN len(outcome_counts) > coalesce(len(e.outcomes), 0) THEN ['[]'] ELSE [] END
            || coalesce(e.outcomes, []) AS shape_outcomes,
        to_json((shape_condition, shape_actions, shape_outcomes))::VARCHAR AS shape,
        coalesce(e.distribution, false) AS has_distribution
    FROM rule AS r
    JOIN chosen USING (population_id)
    LEFT JOIN conditions AS c USING (parts_id, rule_no)
    LEFT JOIN effects AS e USING (parts_id, rule_no);
