-- The rules, their parts and their ancestors.

-- The phenotype of a paired-effector rule, which is each channel's share of votes for 1. Spaces separate the channels.
-- A channel that starts with b is a binary number, as a share of the largest that it could be. In any other, each
-- character is a vote: 1 for, 0 against, and ? half of each.
CREATE OR REPLACE MACRO phenotype(genotype) AS [
    CASE WHEN starts_with(channel, 'b')
        THEN ('0' || channel)::UBIGINT / (2 ** (length(channel) - 1) - 1)
        ELSE (length(replace(channel, '0', '')) + length(replace(replace(channel, '0', ''), '?', '')))
            / (2 * length(channel))
    END
    FOR channel IN string_split(genotype, ' ')
];

-- The chance of each action under a genotype. Each channel draws one bit of the action's number, the last channel the
-- lowest. Numbers that are no action are left out, and the chances of the others are scaled to add up to 1.
CREATE OR REPLACE MACRO action_probabilities(genotype, actions, resolution := 'random') AS [
    [CASE WHEN list_sum(weights) = 0 THEN 1 / len(weights) ELSE weight / list_sum(weights) END FOR weight IN weights]
    FOR weights IN [[  -- a list of one element, which is how a macro gives a value a name
        list_product(list_transform(
            [
                CASE WHEN resolution = 'majority' THEN (sign(share - 0.5) + 1) / 2 ELSE share END
                FOR share IN list_reverse(phenotype(genotype))
            ],
            lambda share, bit_no: CASE WHEN (action_no >> (bit_no - 1)) & 1 = 1 THEN share ELSE 1 - share END
        ))
        FOR action_no IN range(actions)
    ]]
][1];

-- Low quality should always count against a rule, so it divides a negative reward. The floor keeps a
-- quality of 0 from dividing by zero.
CREATE OR REPLACE MACRO weighed(quality, reward, divide_negative := true) AS
    CASE WHEN reward < 0 AND divide_negative THEN reward / greatest(quality, 1e-9) ELSE quality * reward END;

-- Each rule, with its parts as text. `fitness` is the value by which the greedy choice ranks it.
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
        -- BEACS takes the larger of its two rewards. A sequence loses a share of their gap that grows with its length,
        -- and the millionth makes the shorter of two otherwise equal rules win. By default the longest has 3 actions.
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
    -- The populations of other learners, or of none, whose parameters or rules show that they follow BEACS.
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

-- The rules that learning deleted, but that stored ones descend from.
CREATE OR REPLACE VIEW ancestors AS
SELECT
    run.name AS run, a.rule_id, a.born_trial, a.born_step, a.operator, a.parent_id, a.second_parent_id,
    a.condition, a.actions, a.effect, a.genotype
FROM ancestor AS a
JOIN run USING (run_id);
