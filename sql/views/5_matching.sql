-- Macros that find a population's rules, and match conditions to perceptions.

-- The symbols of a condition or perception, written run together ('01#') or with spaces ('10 # 3').
-- A policy's set or range, in braces, counts as one.
CREATE OR REPLACE MACRO symbols(text) AS
    CASE WHEN contains(text, ' ') OR contains(text, '"')
        THEN regexp_extract_all(text, '\{(?:"(?:[^"\\]|\\.)*"|[^}])*\}|"(?:[^"\\]|\\.)*"|\S+')
        ELSE regexp_extract_all(text, '\{[^}]*\}|.')
    END;

-- Where a bin begins and ends. A number is both, and any other symbol has nulls.
CREATE OR REPLACE MACRO interval_of(symbol) AS [
    try_cast(split_part(replace(replace(symbol, '<', '-inf..'), '>=', ''), '..', 1) AS DOUBLE),
    try_cast(
        split_part(CASE WHEN starts_with(symbol, '>=') THEN 'inf' ELSE replace(symbol, '<', '') END, '..', -1) AS DOUBLE
    )
];

-- Whether a symbol passes one cell of a condition. The cases are: a wildcard or the symbol itself; the bin of all
-- numbers; another bin; a set, as in {a,b}; and a range, as in {1:4}.
-- A bin, or a range of bins, takes raw values too, and stops short of its end.
CREATE OR REPLACE MACRO passes(cell, symbol) AS coalesce(CASE
    WHEN cell IN ('#', symbol) THEN symbol IS NOT NULL
    WHEN cell = 'any' THEN NOT isnan(try_cast(symbol AS DOUBLE))
    WHEN NOT starts_with(cell, '{') THEN CASE WHEN cell[1] IN ('<', '>') OR contains(cell, '..') THEN
        interval_of(cell)[1] <= try_cast(symbol AS DOUBLE) AND try_cast(symbol AS DOUBLE) < interval_of(cell)[2]
    END
    WHEN NOT regexp_full_match(cell, '\{[^",]+:[^",]+\}')
        THEN list_contains(regexp_extract_all(cell[2:-2], '"(?:[^"\\]|\\.)*"|[^,]+'), symbol)
    ELSE interval_of(symbol)[1] >= interval_of(split_part(cell[2:-2], ':', 1))[1] AND (
        interval_of(symbol)[1] < interval_of(split_part(cell[2:-2], ':', 2))[2]
        OR interval_of(symbol)[1] = interval_of(split_part(cell[2:-2], ':', 2))[1]
    )
END, false);

-- Whether a condition matches a perception. Given two conditions without braces: whether the first includes the second.
CREATE OR REPLACE MACRO matches(condition, perception) AS list_bool_and([
    passes(pair[1], pair[2])
    FOR pair IN list_zip(
        symbols(condition), CASE WHEN len(symbols(condition)) = 1 THEN [perception] ELSE symbols(perception) END
    )
]);

-- The number of the population 'RUN:LABEL'. A wrong name, or a perception of the wrong width, is an error,
-- since an empty result would look like an answer.
CREATE OR REPLACE MACRO population_id_of(reference, perception := NULL) AS (
    SELECT CASE
        WHEN count(*) = 0 THEN error('There is no population ' || reference || '.')
        WHEN max(_width) > 1 AND len(symbols(perception)) != max(_width)
            THEN error(format('A perception of {} has {} symbols.', reference, max(_width)))
        ELSE max(_id)
    END
    -- Renamed, so that an argument such as `run || ':' || label` still means the caller's columns.
    FROM (SELECT name || ':' || label, attributes, population_id FROM population JOIN run USING (run_id))
        AS _stored (_name, _width, _id)
    WHERE _name IN (reference, reference || ':final')
);

-- The rules of one population: FROM rules_of('RUN:LABEL')
CREATE OR REPLACE MACRO rules_of(reference) AS TABLE
    WITH _wanted AS (SELECT population_id_of(reference))
    FROM rules WHERE population_id = (FROM _wanted);

-- The rules of a population that match a perception: FROM match_set('RUN:LABEL', '01110111')
CREATE OR REPLACE MACRO match_set(reference, perception) AS TABLE
    WITH _wanted AS (SELECT population_id_of(reference, perception := perception))
    FROM rules WHERE population_id = (FROM _wanted) AND matches(condition, perception);

-- The rule of a policy that decides at a perception: FROM decision('RUN:policy', '3 1 4 2')
CREATE OR REPLACE MACRO decision(reference, perception) AS TABLE
    SELECT rule_no, actions, action_names, shares, condition
    FROM rules_of(reference)  -- and not match_set, which would look the policy up again for each row of a join
    WHERE CASE
        WHEN fitness IS NOT NULL THEN error(reference || ' is no policy. `alcs policy` makes one.')
        WHEN len(symbols(condition)) NOT IN (1, len(symbols(perception)))
            THEN error(format('A perception of {} has {} symbols.', reference, len(symbols(condition))))
        ELSE matches(condition, perception)
    END
    ORDER BY rule_no LIMIT 1;
