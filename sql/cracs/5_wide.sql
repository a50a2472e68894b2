-- CRACS, step 5: where symbols share bits, check the candidates again on the symbols themselves.
CREATE OR REPLACE TEMP TABLE spelled AS
WITH
    -- Symbols count from 0, so a population that has number 64 has more symbols than a mask has bits.
    wide AS (FROM symbol_bit WHERE parts_id IN (SELECT parts_id FROM symbol_bit WHERE symbol_no = 64)),
    in_a_pair AS (
        SELECT id, parts_id, rule_no FROM judged
        WHERE parts_id IN (SELECT parts_id FROM wide)
            AND id IN (SELECT general FROM candidate UNION SELECT specific FROM candidate)
    ),
    parts AS (
        SELECT 'condition' AS part, parts_id, rule_no, attribute, symbol FROM batch_condition
        UNION ALL SELECT 'effect', parts_id, rule_no, attribute, symbol FROM batch_effect
    ),
    numbered AS (
        SELECT parts_id, rule_no, part, symbol_no FROM parts JOIN wide USING (parts_id, attribute, symbol)
    )
SELECT
    id,
    list_sort(coalesce(list(symbol_no) FILTER (part = 'condition'), [])) AS condition,
    list_sort(coalesce(list(symbol_no) FILTER (part = 'effect'), [])) AS effect
FROM in_a_pair LEFT JOIN numbered USING (parts_id, rule_no)
GROUP BY id;

DELETE FROM candidate
USING spelled AS g, spelled AS s
WHERE g.id = general AND s.id = specific
    AND NOT (list_has_all(s.condition, g.condition) AND (enhanced OR g.effect = s.effect));
