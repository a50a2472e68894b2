-- The views and macros that live in every store. They are made again after each upgrade,
-- so a change here needs a new revision, even an empty one. DuckDB 1.5 must run them, and it has no stored if().

-- Each channel's share of votes for 1.
CREATE OR REPLACE MACRO phenotype(genotype) AS [
    CASE WHEN starts_with(channel, 'b')
        THEN ('0' || channel)::UBIGINT / (2 ** (length(channel) - 1) - 1)
        ELSE (length(replace(channel, '0', '')) + length(replace(replace(channel, '0', ''), '?', '')))
            / (2 * length(channel))
    END
    FOR channel IN string_split(genotype, ' ')
];

CREATE OR REPLACE MACRO action_probabilities(genotype, actions, resolution := 'random') AS [
    [CASE WHEN list_sum(weights) = 0 THEN 1 / len(weights) ELSE weight / list_sum(weights) END FOR weight IN weights]
    FOR weights IN [[
        list_product(list_transform(
            [
                CASE WHEN resolution = 'majority' THEN (sign(share - 0.5) + 1) / 2 ELSE share END
                FOR share IN list_reverse(phenotype(genotype))
            ],
            lambda share, place: CASE WHEN (code >> (place - 1)) & 1 = 1 THEN share ELSE 1 - share END
        ))
        FOR code IN range(actions)
    ]]
][1];

-- alcs-db sets `living_runs`, since it can look for a process. Other clients go by when that was last heard from.
CREATE OR REPLACE VIEW runs AS
SELECT
    name AS run,
    learner,
    environment ->> 'id' AS environment,
    (environment ->> 'slip')::DOUBLE AS slip,
    seed,
    CASE
        WHEN trials IS NULL OR (status = 'finished' AND stopped_by IS NULL) THEN trials
        ELSE coalesce(stored_trials, 0)
    END AS trials,
    CASE
        WHEN status = 'running' AND NOT coalesce(
            list_contains(getvariable('living_runs')::INTEGER[], run_id),
            epoch_ms(now()) - epoch_ms(heard_at) < 5 * 60 * 1000,
            false
        ) THEN 'interrupted'
        ELSE status
    END AS status,
    experiment, tags, note, origin, parameters,
    environment AS environment_spec,
    attribute_names, action_names, versions, started_at, finished_at, seconds, error, run_id,
    run.trials AS planned_trials,
    code, schedule, stopped_by, coalesce(unrecorded_steps, 0) AS unrecorded_steps
FROM run
LEFT JOIN (SELECT run_id, max(trial) AS stored_trials FROM population GROUP BY run_id) USING (run_id);

-- An environment's record in a few words: its name, and whatever was set that changes what a trial earns.
CREATE OR REPLACE MACRO task_of(environment) AS CASE
    WHEN json_exists(environment, 'log') THEN 'the held-out steps of ' || (environment ->> 'id')
    ELSE nullif(concat_ws(
        ', ',
        environment ->> 'id',
        'slip ' || nullif((environment ->> 'slip')::DOUBLE, 0),
        'arguments ' || (environment ->> 'args'),
        'reward weights ' || (environment ->> 'reward_weights'),
        'at most ' || (environment ->> 'max_steps') || ' steps',
        CASE WHEN (environment ->> 'action_mask')::BOOLEAN THEN 'masked' END
    ), '')
END;

-- The metrics are those that training, an experiment or `alcs evaluate --save` stored.
CREATE OR REPLACE VIEW populations AS
SELECT
    run.name AS run, p.label, p.learner, run.environment ->> 'id' AS environment, run.experiment, p.rules,
    m.reliable::BIGINT AS reliable, m.knowledge, m.specificity, m.ep_error, m.steps, m.reward,
    m.frozen_steps, m.frozen_reward, m.random_steps, m.random_reward,
    coalesce(source.label, teacher.label) AS source, p.method, p.settings, p.trial, p.time, p.attributes, p.action_count, p.theta_r, p.theta_exp,
    p.content_hash, p.created_at, p.population_id, p.parts_id, m.accuracy, m.unmet,
    m.exploit_trials, m.frozen_trials, m.random_trials,
    m.steps_error, m.reward_error, m.frozen_steps_error, m.frozen_reward_error,
    m.random_steps_error, m.random_reward_error,
    CASE WHEN m.run_id IS NOT NULL THEN
        task_of(run.environment) || CASE WHEN m.changed_code THEN ', after its code had changed' ELSE '' END
    END AS measured_in,
    CASE WHEN p.learner = 'policy' THEN p.parameters ->> '$.policy.lacks' END AS lacks,
    m.estimated_reward, m.estimated_low, m.estimated_high, m.logged_reward, m.departures,
    CASE WHEN p.learner = 'policy' THEN p.parameters ->> '$.policy.no_estimate' END AS no_estimate
FROM population AS p
JOIN run USING (run_id)
LEFT JOIN population AS source ON source.population_id = p.source_id
LEFT JOIN population AS teacher
    ON teacher.run_id = p.run_id AND teacher.population_id < p.population_id
    AND teacher.label = CASE WHEN p.learner = 'policy' THEN p.parameters ->> '$.policy.source' END
LEFT JOIN (
    SELECT
        run_id, label,
        max(value) FILTER (name = 'reliable') AS reliable,
        max(value) FILTER (name = 'knowledge') AS knowledge,
        max(value) FILTER (name = 'specificity') AS specificity,
        max(value) FILTER (name = 'ep_error') AS ep_error,
        max(value) FILTER (name = 'steps') AS steps,
        max(value) FILTER (name = 'reward') AS reward,
        max(value) FILTER (name = 'frozen_steps') AS frozen_steps,
        max(value) FILTER (name = 'frozen_reward') AS frozen_reward,
        max(value) FILTER (name = 'random_steps') AS random_steps,
        max(value) FILTER (name = 'random_reward') AS random_reward,
        max(value) FILTER (name = 'accuracy') AS accuracy,
        max(value) FILTER (name = 'unmet') AS unmet,
        max(value) FILTER (name = 'estimated_reward') AS estimated_reward,
        max(value) FILTER (name = 'estimated_low') AS estimated_low,
        max(value) FILTER (name = 'estimated_high') AS estimated_high,
        max(value) FILTER (name = 'logged_reward') AS logged_reward,
        max(value) FILTER (name = 'departures') AS departures,
        bool_or(name = 'changed_code') AS changed_code,
        max(value) FILTER (name = 'exploit_trials')::BIGINT AS exploit_trials,
        max(value) FILTER (name = 'frozen_trials')::BIGINT AS frozen_trials,
        max(value) FILTER (name = 'random_trials')::BIGINT AS random_trials,
        max(value) FILTER (name = 'steps_error') AS steps_error,
        max(value) FILTER (name = 'reward_error') AS reward_error,
        max(value) FILTER (name = 'frozen_steps_error') AS frozen_steps_error,
        max(value) FILTER (name = 'frozen_reward_error') AS frozen_reward_error,
        max(value) FILTER (name = 'random_steps_error') AS random_steps_error,
        max(value) FILTER (name = 'random_reward_error') AS random_reward_error
    FROM metric
    WHERE label IS NOT NULL
    GROUP BY ALL
) AS m ON m.run_id = p.run_id AND m.label = p.label;

-- Low quality should always count against a rule, so it divides a negative reward.
CREATE OR REPLACE MACRO weighed(quality, reward, divide_negative := true) AS
    CASE WHEN reward < 0 AND divide_negative THEN reward / greatest(quality, 1e-9) ELSE quality * reward END;

CREATE OR REPLACE VIEW rules AS
SELECT
    run.name AS run, p.label, r.rule_no,
    r.condition_text AS condition,
    array_to_string(r.actions, ' ') AS actions,
    r.effect_text AS effect,
    r.mark_text AS mark,
    r.quality, r.reward, r.immediate_reward, r.numerosity, r.experience,
    r.quality > p.theta_r AS reliable,
    r.condition_symbols / p.attributes AS specificity,
    len(r.actions) AS sequence_length,
    len(r.outcome_counts) AS outcomes,
    array_to_string([coalesce(run.action_names[a + 1], a::VARCHAR) FOR a IN r.actions], ', ') AS action_names,
    r.t_alp, r.t_ga, r.t_av, r.enhanceable, r.reward_b, r.t_bseq, r.aliased_state, r.pai_state,
    r.genotype, r.advantage,
    phenotype(r.genotype) AS phenotype,
    CASE WHEN r.genotype IS NOT NULL THEN action_probabilities(
        r.genotype, coalesce(p.action_count, 2), resolution := p.parameters ->> 'resolution'
    ) END AS action_probabilities,
    r.population_id,
    CASE
        WHEN p.learner = 'policy' THEN NULL
        WHEN r.genotype IS NOT NULL THEN r.reward
        WHEN (p.learner = 'beacs' OR like_beacs) AND (p.parameters ->> 'double_rewards') IS DISTINCT FROM 'false'
        THEN weighed(
            r.quality,
            greatest(r.reward, r.reward_b) - (abs(r.reward - r.reward_b) + 1e-6) * (len(r.actions) - 1)
                / greatest(coalesce((p.parameters ->> 'max_sequence')::INTEGER, 3) - 1, 1),
            divide_negative := p.divide_negative
        )
        ELSE weighed(r.quality, r.reward, divide_negative := p.divide_negative)
    END AS fitness,
    r.shares, r.usage, r.loss,
    r.rule_id, r.born_trial, r.born_step, r.operator, r.parent_id, r.second_parent_id, r.support
FROM rule AS r
JOIN (
    SELECT *, (parameters ->> 'divide_negative') IS DISTINCT FROM 'false' AS divide_negative FROM population
) AS p USING (population_id)
JOIN run USING (run_id)
LEFT JOIN (
    SELECT DISTINCT population_id, true AS like_beacs
    FROM rule JOIN population USING (population_id)
    WHERE coalesce(learner, '') NOT IN ('acs2', 'acs2er', 'aacs2', 'bacs', 'pepacs', 'beacs', 'paired')
        AND (json_exists(parameters, 'double_rewards') OR len(outcome_counts) > 1 OR reward_b <> 0)
) USING (population_id);

-- A compaction shares the condition, effect and mark rows of the population that `parts_id` names.
CREATE OR REPLACE VIEW conditions AS
SELECT
    run.name AS run, p.label, c.rule_no, c.attribute,
    run.attribute_names[c.attribute + 1] AS attribute_name, c.symbol, p.population_id, c.up_to
FROM population AS p
JOIN run USING (run_id)
JOIN condition AS c ON c.population_id = p.parts_id
SEMI JOIN rule AS r ON r.population_id = p.population_id AND r.rule_no = c.rule_no;

CREATE OR REPLACE VIEW effects AS
SELECT
    run.name AS run, p.label, e.rule_no, e.outcome, e.attribute,
    run.attribute_names[e.attribute + 1] AS attribute_name, e.symbol,
    coalesce(e.probability, r.outcome_counts[e.outcome + 1] / list_sum(r.outcome_counts)) AS probability,
    p.population_id
FROM population AS p
JOIN run USING (run_id)
JOIN effect AS e ON e.population_id = p.parts_id
JOIN rule AS r ON r.population_id = p.population_id AND r.rule_no = e.rule_no;

CREATE OR REPLACE VIEW marks AS
SELECT
    run.name AS run, p.label, m.rule_no, m.attribute,
    run.attribute_names[m.attribute + 1] AS attribute_name, m.symbol, p.population_id
FROM population AS p
JOIN run USING (run_id)
JOIN mark AS m ON m.population_id = p.parts_id
SEMI JOIN rule AS r ON r.population_id = p.population_id AND r.rule_no = m.rule_no;

CREATE OR REPLACE VIEW removals AS
SELECT
    run.name AS run, p.label, v.rule_no, v.reason, v.subsumer,
    r.condition_text AS condition,
    array_to_string(r.actions, ' ') AS actions,
    r.effect_text AS effect,
    r.quality, r.experience, p.population_id,
    r.rule_id, r.born_trial, r.born_step, r.operator, r.parent_id, r.second_parent_id
FROM verdict AS v
JOIN population AS p USING (population_id)
JOIN run USING (run_id)
JOIN rule AS r ON r.population_id = p.source_id AND r.rule_no = v.rule_no
WHERE NOT v.kept;

-- The rules that learning deleted, but that stored ones descend from.
CREATE OR REPLACE VIEW ancestors AS
SELECT
    run.name AS run, a.rule_id, a.born_trial, a.born_step, a.operator, a.parent_id, a.second_parent_id,
    a.condition, a.actions, a.effect, a.genotype
FROM ancestor AS a
JOIN run USING (run_id);

-- Why a rule stayed, for the methods that say.
CREATE OR REPLACE VIEW retentions AS
SELECT run.name AS run, p.label, v.rule_no, v.reason, p.population_id
FROM verdict AS v
JOIN population AS p USING (population_id)
JOIN run USING (run_id)
WHERE v.kept;

-- A row with a label is about that population. A row with a trial is a point of the learning curve.
CREATE OR REPLACE VIEW metrics AS
SELECT run.name AS run, m.label, m.trial, m.name, m.value
FROM metric AS m
JOIN run USING (run_id);

CREATE OR REPLACE VIEW curves AS
SELECT
    run, trial,
    max(value) FILTER (name = 'steps') AS steps,
    max(value) FILTER (name = 'reward') AS reward,
    max(value) FILTER (name = 'rules') AS rules,
    max(value) FILTER (name = 'reliable') AS reliable,
    max(value) FILTER (name = 'knowledge') AS knowledge,
    max(value) FILTER (name = 'specificity') AS specificity,
    max(value) FILTER (name = 'exploit_steps') AS exploit_steps,
    max(value) FILTER (name = 'exploit_reward') AS exploit_reward,
    max(value) FILTER (name = 'rho') AS rho,
    max(value) FILTER (name = 'total_steps') AS total_steps,
    max(value) FILTER (name = 'updates') AS updates
FROM metrics
WHERE label IS NULL
GROUP BY run, trial;

CREATE OR REPLACE VIEW transitions AS
SELECT
    run.name AS run, t.perception, t.action, t.next_perception, t.count, t.reward, t.terminated, t.starts,
    t.reward_variance
FROM transition AS t
JOIN run USING (run_id)
WHERE t.held_out IS NOT true;

-- The steps of a log that were kept from the learner, to measure it on.
CREATE OR REPLACE VIEW held_out AS
SELECT
    run.name AS run, t.perception, t.action, t.next_perception, t.count, t.reward, t.terminated, t.starts,
    t.reward_variance
FROM transition AS t
JOIN run USING (run_id)
WHERE t.held_out;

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
    try_cast(split_part(CASE WHEN starts_with(symbol, '>=') THEN 'inf' ELSE replace(symbol, '<', '') END, '..', -1) AS DOUBLE)
];

-- Whether a symbol passes one cell of a condition.
-- A bin, or a range of them, takes raw values too, and stops short of its end.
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

-- The number of the population 'RUN:LABEL'. A mistake is an error, since no rows would pass for an answer.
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

-- Its rules that match a perception: FROM match_set('RUN:LABEL', '01110111')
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

-- What makes two rules the same rule, whatever learned them: FROM rule_shapes([population_id, ...])
-- Statistics, marks, counts and probabilities are left out. The hashed bits let joins skip most pairs.
-- An outcome is JSON text, because lists of lists are slow to sort and search.
CREATE OR REPLACE MACRO rule_shapes(ids) AS TABLE
    WITH
        chosen AS (SELECT population_id, parts_id, run_id FROM population WHERE list_contains(ids, population_id)),
        conditions AS (
            SELECT
                population_id AS parts_id, rule_no,
                list_sort(list(concat_ws(':', attribute, symbol, up_to))) AS cells,
                bit_or(1::UBIGINT << hash(attribute, symbol) % 64) AS bits
            FROM condition WHERE population_id IN (SELECT parts_id FROM chosen)
            GROUP BY ALL
        ),
        outcomes AS (
            SELECT
                population_id AS parts_id, rule_no, outcome,
                to_json(list_sort(list(attribute || ':' || symbol)))::VARCHAR AS cells,
                count(probability) > 0 AS distribution,
                bit_or(1::UBIGINT << hash(attribute, symbol) % 64) AS bits
            FROM effect WHERE population_id IN (SELECT parts_id FROM chosen)
            GROUP BY ALL
        ),
        effects AS (
            SELECT
                parts_id, rule_no, list_sort(list(cells)) AS outcomes,
                bool_or(distribution) AS distribution, bit_or(bits) AS bits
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
        coalesce(e.distribution, false) AS has_distribution,
        coalesce(c.bits, 0) AS condition_bits,
        coalesce(e.bits, 0) AS effect_bits
    FROM rule AS r
    JOIN chosen USING (population_id)
    LEFT JOIN conditions AS c USING (parts_id, rule_no)
    LEFT JOIN effects AS e USING (parts_id, rule_no);
