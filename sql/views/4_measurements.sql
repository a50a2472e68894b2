-- What a run measured, and the steps that it met.

-- A row with a label is about that population. A row with a trial is a point of the learning curve.
CREATE OR REPLACE VIEW metrics AS
SELECT run.name AS run, m.label, m.trial, m.name, m.value
FROM metric AS m
JOIN run USING (run_id);

-- A row for each point of a learning curve, with the usual metrics as columns.
CREATE OR REPLACE VIEW curves AS
SELECT
    run, trial,
    max(CASE WHEN name = 'steps' THEN value END) AS steps,
    max(CASE WHEN name = 'reward' THEN value END) AS reward,
    max(CASE WHEN name = 'rules' THEN value END) AS rules,
    max(CASE WHEN name = 'reliable' THEN value END) AS reliable,
    max(CASE WHEN name = 'knowledge' THEN value END) AS knowledge,
    max(CASE WHEN name = 'specificity' THEN value END) AS specificity,
    max(CASE WHEN name = 'exploit_steps' THEN value END) AS exploit_steps,
    max(CASE WHEN name = 'exploit_reward' THEN value END) AS exploit_reward,
    max(CASE WHEN name = 'rho' THEN value END) AS rho,
    max(CASE WHEN name = 'total_steps' THEN value END) AS total_steps,
    max(CASE WHEN name = 'updates' THEN value END) AS updates
FROM metrics
WHERE label IS NULL
GROUP BY run, trial;

-- The distinct steps that a run met in training, each with its count.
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
