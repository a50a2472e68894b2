-- The runs and their populations.

-- A run that is stored as running counts as interrupted once its process is gone. alcs-db looks for the processes, and
-- sets `living_runs`. For other clients, a process is gone when it has not been heard from for five minutes.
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
            epoch_ms(now()) - epoch_ms(heard_at) < 5 * 60 * 1000,  -- five minutes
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

-- The populations of the runs with these names, or of all runs given null: FROM populations_of_runs(['RUN', ...])
-- This is quicker than a filter on the view below, for which DuckDB would still gather every run's metrics.
-- The metrics are those that training, an experiment or `alcs evaluate --save` stored.
CREATE OR REPLACE MACRO populations_of_runs(run_names) AS TABLE
WITH
    run AS NOT MATERIALIZED (FROM main.run WHERE run_names IS NULL OR name IN run_names::VARCHAR[]),
    population AS NOT MATERIALIZED (FROM main.population WHERE run_names IS NULL OR run_id IN (SELECT run_id FROM run)),
    metric AS NOT MATERIALIZED (FROM main.metric WHERE run_names IS NULL OR run_id IN (SELECT run_id FROM run))
SELECT
    run.name AS run, p.label, p.learner, run.environment ->> 'id' AS environment, run.experiment, p.rules,
    m.reliable::BIGINT AS reliable, m.knowledge, m.specificity, m.ep_error, m.steps, m.reward,
    m.frozen_steps, m.frozen_reward, m.random_steps, m.random_reward,
    coalesce(source.label, teacher.label) AS source, p.method, p.settings, p.trial, p.time,
    p.attributes, p.action_count, p.theta_r, p.theta_exp,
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
    -- CASE takes half the time that FILTER would.
    SELECT
        run_id, label,
        max(CASE WHEN name = 'reliable' THEN value END) AS reliable,
        max(CASE WHEN name = 'knowledge' THEN value END) AS knowledge,
        max(CASE WHEN name = 'specificity' THEN value END) AS specificity,
        max(CASE WHEN name = 'ep_error' THEN value END) AS ep_error,
        max(CASE WHEN name = 'steps' THEN value END) AS steps,
        max(CASE WHEN name = 'reward' THEN value END) AS reward,
        max(CASE WHEN name = 'frozen_steps' THEN value END) AS frozen_steps,
        max(CASE WHEN name = 'frozen_reward' THEN value END) AS frozen_reward,
        max(CASE WHEN name = 'random_steps' THEN value END) AS random_steps,
        max(CASE WHEN name = 'random_reward' THEN value END) AS random_reward,
        max(CASE WHEN name = 'accuracy' THEN value END) AS accuracy,
        max(CASE WHEN name = 'unmet' THEN value END) AS unmet,
        max(CASE WHEN name = 'estimated_reward' THEN value END) AS estimated_reward,
        max(CASE WHEN name = 'estimated_low' THEN value END) AS estimated_low,
        max(CASE WHEN name = 'estimated_high' THEN value END) AS estimated_high,
        max(CASE WHEN name = 'logged_reward' THEN value END) AS logged_reward,
        max(CASE WHEN name = 'departures' THEN value END) AS departures,
        bool_or(name = 'changed_code') AS changed_code,
        max(CASE WHEN name = 'exploit_trials' THEN value END)::BIGINT AS exploit_trials,
        max(CASE WHEN name = 'frozen_trials' THEN value END)::BIGINT AS frozen_trials,
        max(CASE WHEN name = 'random_trials' THEN value END)::BIGINT AS random_trials,
        max(CASE WHEN name = 'steps_error' THEN value END) AS steps_error,
        max(CASE WHEN name = 'reward_error' THEN value END) AS reward_error,
        max(CASE WHEN name = 'frozen_steps_error' THEN value END) AS frozen_steps_error,
        max(CASE WHEN name = 'frozen_reward_error' THEN value END) AS frozen_reward_error,
        max(CASE WHEN name = 'random_steps_error' THEN value END) AS random_steps_error,
        max(CASE WHEN name = 'random_reward_error' THEN value END) AS random_reward_error
    FROM metric
    WHERE label IS NOT NULL
    GROUP BY ALL
) AS m ON m.run_id = p.run_id AND m.label = p.label;

CREATE OR REPLACE VIEW populations AS FROM populations_of_runs(NULL);
