-- Each rule of the populations $a and $b, with the same rule in the other if there is one.
-- The nth copy of a shape pairs with its nth copy there. Rules with the same actions have the same `choice`.
WITH copies AS MATERIALIZED (
    SELECT
        side, rule_no,
        dense_rank() OVER (ORDER BY shape) AS shape_no,
        row_number() OVER (PARTITION BY shape, side ORDER BY rule_no) AS copy,
        dense_rank() OVER (ORDER BY shape_actions) AS choice
    FROM rule_shapes([$a, $b]) JOIN (VALUES (0, $a), (1, $b)) AS sides(side, population_id) USING (population_id)
)
SELECT own.side, own.choice, other.rule_no AS twin
FROM copies AS own
LEFT JOIN copies AS other ON (other.shape_no, other.copy, other.side) = (own.shape_no, own.copy, 1 - own.side)
ORDER BY own.side, own.rule_no
