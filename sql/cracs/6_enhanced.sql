-- CRACS, step 6: what NumPy needs to decide the candidates whose general rule has an enhanced effect.
-- Its answer is the table `not_included` (general, specific).
CREATE OR REPLACE TEMP TABLE enhanced_pair AS
SELECT general, specific FROM candidate WHERE enhanced;

CREATE OR REPLACE TEMP TABLE enhanced_rule AS
SELECT id, parts_id, rule_no, outcomes FROM judged
WHERE id IN (SELECT general FROM enhanced_pair UNION SELECT specific FROM enhanced_pair);

CREATE OR REPLACE TEMP VIEW enhanced_symbol AS
SELECT id, outcome, attribute, symbol_no, probability IS NOT NULL AS in_distribution
FROM batch_effect
JOIN enhanced_rule USING (parts_id, rule_no)
JOIN symbol_bit USING (parts_id, attribute, symbol);
