-- CRACS, step 4: the pairs in which `general` may subsume `specific`, as far as masks can tell.

-- A plain effect includes only its equal, so plain rules form a family per effect.
-- The enhanced rules of an action group form one family.
CREATE OR REPLACE TEMP VIEW may_subsume AS
SELECT id, action_group, enhanced, if(enhanced, 0, effect_bits) AS effect_bits, condition_bits
FROM judged
WHERE filtered IS NULL OR chosen('as_published');

CREATE OR REPLACE TEMP TABLE families AS
SELECT action_group, enhanced, effect_bits, min(id) AS family FROM may_subsume GROUP BY ALL;

CREATE OR REPLACE TEMP TABLE subsumer AS
SELECT id, family, condition_bits FROM may_subsume JOIN families USING (action_group, enhanced, effect_bits);

CREATE OR REPLACE TEMP MACRO lowest_bit(bits) AS xor(bits, bits & (bits - 1));

-- Comparing all pairs of a large family would take quadratic time. So its rules are filed in a trie:
-- while a node is crowded, each of its rules moves down by the next symbol of its condition.
-- A node is the mask of the symbols on the way to it, and `rest` is the mask of a rule's other symbols.
-- A node is crowded with more than 128 rules, unless the variable `crowded` gives another number.
CREATE OR REPLACE TEMP TABLE descent AS
WITH RECURSIVE descent(id, family, parent, node, rest) AS (
    SELECT id, family, NULL::UBIGINT, 0::UBIGINT, condition_bits FROM subsumer
    UNION ALL
    SELECT id, family, node, node | lowest_bit(rest), xor(rest, lowest_bit(rest))
    FROM (SELECT *, count(*) OVER (PARTITION BY family, node) AS crowd FROM descent)
    WHERE crowd > coalesce(getvariable('crowded'), 128) AND rest <> 0
)
FROM descent;

CREATE OR REPLACE TEMP TABLE candidate AS
WITH RECURSIVE
    edges AS MATERIALIZED (SELECT DISTINCT family, parent, node FROM descent WHERE parent IS NOT NULL),
    filed AS (
        SELECT subsumer.*, node
        FROM subsumer JOIN (SELECT id, max(node) AS node FROM descent GROUP BY id) USING (id)
    ),
    -- Each rule starts at the root of each family that could include its effect ...
    roots AS (
        SELECT s.id, s.condition_bits, f.family
        FROM judged AS s JOIN families AS f USING (action_group, enhanced, effect_bits)
        WHERE s.filtered IS NULL AND NOT enhanced
        UNION ALL
        SELECT s.id, s.condition_bits, f.family
        FROM judged AS s JOIN families AS f USING (action_group)
        WHERE s.filtered IS NULL AND f.enhanced
    ),
    -- ... and visits the nodes that ask for nothing but its own symbols.
    visits(id, condition_bits, family, node) AS (
        SELECT *, 0::UBIGINT FROM roots
        UNION ALL
        SELECT v.id, v.condition_bits, v.family, e.node
        FROM visits AS v JOIN edges AS e ON e.family = v.family AND e.parent = v.node
        WHERE e.node & v.condition_bits = e.node
    ),
    including AS MATERIALIZED (
        SELECT g.id AS general, v.id AS specific
        FROM visits AS v JOIN filed AS g USING (family, node)
        WHERE g.condition_bits & v.condition_bits = g.condition_bits
    )
SELECT general, specific, g.enhanced, g.parts_id
FROM including
JOIN judged AS g ON g.id = general
JOIN judged AS s ON s.id = specific
WHERE general <> specific
    AND g.effect_bits & s.effect_bits = s.effect_bits
    AND (g.mark_text IS NULL OR g.mark_text = s.mark_text)
    AND (g.reliable OR g.quality > s.quality OR (g.quality = s.quality AND NOT chosen('as_published')))
    -- As published, equal rules never subsume each other. Given inclusion, equal sizes mean equal rules.
    AND NOT (
        chosen('as_published')
        AND g.condition_symbols = s.condition_symbols
        AND g.outcomes = s.outcomes
        AND g.effect_symbols = s.effect_symbols
    );
