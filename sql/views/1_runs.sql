-- The runs and their populations.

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
