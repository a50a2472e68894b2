-- The runs that pass every filter that is not null. $names and $values pair parameters with their values.
WITH
    chosen AS MATERIALIZED (
        SELECT run_id, run, learner, environment, slip, seed, trials, status, tags, experiment, note, started_at
        FROM runs
        WHERE ($pattern::VARCHAR IS NULL OR run = $pattern OR run GLOB $pattern)
            AND ($learner::VARCHAR IS NULL OR lower(learner) = lower($learner))
            AND ($environment::VARCHAR IS NULL OR lower(environment) = lower($environment))
            AND ($experiment::VARCHAR IS NULL OR experiment = $experiment)
            AND list_has_all(tags, $tags::VARCHAR[])
            -- Each wanted value must equal the run's, as text or as a number. The `true` is for when none is wanted.
            AND list_bool_and([true] || [
                coalesce(pair[1] = pair[2] OR try_cast(pair[1] AS DOUBLE) = try_cast(pair[2] AS DOUBLE), false)
                FOR pair IN list_zip($values::VARCHAR[], [
                    CASE name
                        WHEN 'slip' THEN slip::VARCHAR
                        WHEN 'seed' THEN seed::VARCHAR
                        WHEN 'trials' THEN planned_trials::VARCHAR
                        ELSE lower(json_extract_string(parameters, '/' || name))
                    END
                    FOR name IN $names::VARCHAR[]
                ])
            ])
    ),
    labelled AS (
        SELECT run_id, list(label ORDER BY population_id) AS labels, max(rules) FILTER (label = 'final') AS rules
        FROM population SEMI JOIN chosen USING (run_id) GROUP BY run_id
    ),
    final_metrics AS (
        PIVOT (SELECT run_id, name, value FROM metric SEMI JOIN chosen USING (run_id) WHERE label = 'final')
        ON name IN (
            'knowledge', 'steps', 'frozen_steps', 'reward', 'frozen_reward',
            'frozen_trials', 'steps_error', 'frozen_steps_error', 'reward_error', 'frozen_reward_error'
        ) USING max(value)
    )
SELECT
    run, learner, environment, slip, seed, trials, status, rules, knowledge, steps, frozen_steps, reward, frozen_reward,
    coalesce(labels, []) AS populations, tags, experiment, note, started_at,
    frozen_trials::BIGINT AS frozen_trials, steps_error, frozen_steps_error, reward_error, frozen_reward_error
FROM chosen
LEFT JOIN labelled USING (run_id)
LEFT JOIN final_metrics USING (run_id)
ORDER BY run_id
