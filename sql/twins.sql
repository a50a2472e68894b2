-- Each rule of the populations $a and $b, with its twin: the same rule in the other population, if there is one.
-- The nth copy of a shape pairs with the nth there. Rules with the same actions have the same `choice`.
WITH copies AS MATERIALIZED (
    SELECT
        side, rule_no,
        dense_rank() OVER (ORDER BY shape) AS shape_no,
        row_number() OVER (PARTITION BY shape, side ORDER BY rule_no) AS copy_no,
        dense_rank() OVER (ORDER BY shape_actions) AS choice
    FROM rule_shapes([$a, $b]) JOIN (VALUES (0, $a), (1, $b)) AS sides(side, population_id) USING (population_id)
)
SELECT this.side, this.choice, other.rule_no AS twin
FROM copies AS this
LEFT JOIN copies AS other
    ON (other.shape_no, other.copy_no, other.side) = (this.shape_no, this.copy_no, 1 - this.side)
ORDER BY this.side, this.rule_no
