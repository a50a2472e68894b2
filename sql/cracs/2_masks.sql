-- CRACS, step 2: fold each rule's rows into bit masks, a bit per attribute and symbol,
-- so that "g includes s" becomes g & s = g.
CREATE OR REPLACE TEMP VIEW batch_condition AS
SELECT population_id AS parts_id, * EXCLUDE (population_id) FROM condition
WHERE population_id IN (SELECT parts_id FROM batch);

CREATE OR REPLACE TEMP VIEW batch_effect AS
SELECT population_id AS parts_id, * EXCLUDE (population_id) FROM effect
WHERE population_id IN (SELECT parts_id FROM batch);

-- Past 64 symbols, several share a bit. A mask then only narrows the search, and step 5 checks exactly.
CREATE OR REPLACE TEMP TABLE symbol_bit AS
SELECT
    parts_id, attribute, symbol,
    (row_number() OVER (PARTITION BY parts_id ORDER BY attribute, symbol) - 1)::INTEGER AS symbol_no,
    1::UBIGINT << (symbol_no % 64)::UBIGINT AS bit
FROM (
    SELECT DISTINCT parts_id, attribute, symbol FROM batch_condition
    UNION SELECT DISTINCT parts_id, attribute, symbol FROM batch_effect
);

CREATE OR REPLACE TEMP TABLE masked AS
WITH
    conditions AS (
        SELECT parts_id, rule_no, bit_or(bit) AS bits
        FROM batch_condition JOIN symbol_bit USING (parts_id, attribute, symbol)
        GROUP BY ALL
    ),
    effects AS (
        SELECT parts_id, rule_no, bit_or(bit) AS bits, count(*) AS symbols, count(probability) AS probabilities
        FROM batch_effect JOIN symbol_bit USING (parts_id, attribute, symbol)
        GROUP BY ALL
    )
SELECT
    population_id, parts_id, rule_no, actions, quality, experience, theta_r, theta_exp, condition_symbols,
    len(outcome_counts) AS outcomes,
    coalesce(e.symbols, 0) AS effect_symbols,
    outcomes > 1 OR coalesce(e.probabilities, 0) > 0 AS enhanced,
    coalesce(c.bits, 0) AS condition_bits,
    coalesce(e.bits, 0) AS effect_bits,
    mark_text  -- marks are only ever tested for equality
FROM rule
JOIN batch USING (population_id)
LEFT JOIN conditions AS c USING (parts_id, rule_no)
LEFT JOIN effects AS e USING (parts_id, rule_no);
