-- The rules of populations $a and $b: in both, generalised by a rule of the other, or only in one.
WITH
    shapes AS MATERIALIZED (FROM rule_shapes([$a, $b])),
    -- The nth copy of a shape in A pairs with its nth copy in B.
    shared AS MATERIALIZED (
        SELECT unnest(in_a[:len(in_b)]) AS rule_a, unnest(in_b[:len(in_a)]) AS rule_b
        FROM (
            SELECT
                list_sort(list(rule_no) FILTER (population_id = $a)) AS in_a,
                list_sort(list(rule_no) FILTER (population_id = $b)) AS in_b
            FROM shapes GROUP BY shape
        )
    ),
    alone AS MATERIALIZED (
        FROM shapes
        WHERE (population_id = $a AND rule_no NOT IN (SELECT rule_a FROM shared))
            OR (population_id = $b AND rule_no NOT IN (SELECT rule_b FROM shared))
    ),
    near AS MATERIALIZED (
        SELECT s.population_id, s.rule_no, g.population_id AS other_id, g.rule_no AS general
        FROM alone AS s
        JOIN shapes AS g ON g.shape_actions = s.shape_actions AND g.population_id = $a + $b - s.population_id
        WHERE g.condition_bits & s.condition_bits = g.condition_bits AND g.effect_bits & s.effect_bits = s.effect_bits
            -- What a policy's rule means depends on those above it, so none generalises or is generalised.
            AND NOT EXISTS (FROM population WHERE population_id IN ($a, $b) AND learner = 'policy')
    ),
    -- Tested as a column: in a join's condition, list functions are slower.
    tested AS MATERIALIZED (
        SELECT
            near.population_id, near.rule_no, general, g.condition_symbols, g.quality,
            list_has_all(s.shape_condition, g.shape_condition) AND CASE
                -- A distribution includes every outcome that changes the same attributes to symbols that it has.
                WHEN g.has_distribution THEN list_bool_and([
                    list_has_all(g.shape_outcomes[1]::JSON::VARCHAR[], cells)
                    AND list_has_all(
                        [split_part(cell, ':', 1) FOR cell IN cells],
                        [split_part(cell, ':', 1) FOR cell IN g.shape_outcomes[1]::JSON::VARCHAR[]]
                    )
                    FOR cells IN s.shape_outcomes::JSON[]::VARCHAR[][]
                ])
                ELSE list_has_all(g.shape_outcomes, s.shape_outcomes)
            END AS includes
        FROM near
        JOIN alone AS s USING (population_id, rule_no)
        JOIN shapes AS g ON g.population_id = other_id AND g.rule_no = general
    ),
    generalised AS (
        SELECT population_id, rule_no, arg_min(general, (condition_symbols, -quality, general)) FILTER (includes) AS general
        FROM tested GROUP BY ALL
    ),
    pairs AS (
        SELECT 'in both' AS relation, true AS shows_a, rule_a, rule_b FROM shared
        UNION ALL
        SELECT
            CASE
                WHEN general IS NULL THEN if(population_id = $a, 'only in A', 'only in B')
                ELSE if(population_id = $a, 'in A, generalised in B', 'in B, generalised in A')
            END,
            population_id = $a,
            if(population_id = $a, rule_no, general),
            if(population_id = $a, general, rule_no)
        FROM alone LEFT JOIN generalised USING (population_id, rule_no)
    )
SELECT
    relation, rule_a, rule_b,
    if(shows_a, a.condition_text, b.condition_text) AS condition,
    if(shows_a, coalesce(a.genotype, array_to_string(a.actions, ' ')), coalesce(b.genotype, array_to_string(b.actions, ' ')))
        AS actions,
    a.quality AS quality_a, b.quality AS quality_b,
    a.reward AS reward_a, b.reward AS reward_b,
    a.experience AS experience_a, b.experience AS experience_b,
    if(shows_a, a.effect_text, b.effect_text) AS effect
FROM pairs
LEFT JOIN (FROM shapes WHERE population_id = $a) AS a ON a.rule_no = rule_a
LEFT JOIN (FROM shapes WHERE population_id = $b) AS b ON b.rule_no = rule_b
ORDER BY relation <> 'in both', relation, if(shows_a, rule_a, rule_b)
