-- A row for each population of each finished run of $experiment, with its rates against the run's final one.
-- Besides that one, these are the compactions and policies that were made from it and have been measured.
SELECT
    p.run, runs.learner, runs.seed, runs.planned_trials AS trials, runs.trials AS trials_done, runs.parameters,
    runs.environment_spec, runs.schedule, p.label, p.method,
    p.settings, p.rules, p.reliable, p.knowledge, p.accuracy, p.specificity, p.ep_error, p.steps, p.reward,
    p.frozen_steps, p.frozen_reward, p.random_steps, p.random_reward, p.unmet,
    if(p.source IS NULL, NULL, 100 * (1 - p.rules / nullif(final.rules, 0))) AS compression,
    if(p.method IS NULL, NULL, 100 * (1 - p.specificity / nullif(final.specificity, 0))) AS generalisation,
    p.knowledge IS NOT DISTINCT FROM final.knowledge AS same_knowledge
FROM populations AS p
JOIN runs USING (run)
JOIN populations AS final ON final.run = p.run AND final.label = 'final'
WHERE runs.experiment = $experiment
    AND (p.label = 'final' OR (p.source = 'final' AND coalesce(p.reliable, p.specificity) IS NOT NULL))
ORDER BY p.source NULLS FIRST, p.population_id
