-- What a run measured, and the steps that it met.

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
