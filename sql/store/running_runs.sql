-- Each run that is stored as running, with its process. Until `living_runs` is set, the view goes by `heard_at`.
SELECT run_id, process, runs.status = 'running' AS was_heard_lately
FROM run JOIN runs USING (run_id)
WHERE run.status = 'running'
