-- A new store's tables, as the migrations leave them. tests/make_revision_store.py writes this file.

CREATE TABLE alembic_version(version_num VARCHAR, PRIMARY KEY(version_num));

CREATE TABLE ancestor(run_id INTEGER NOT NULL, rule_id BIGINT NOT NULL, born_trial BIGINT, born_step BIGINT, parent_id
    BIGINT, second_parent_id BIGINT, "operator" VARCHAR, condition VARCHAR NOT NULL, actions VARCHAR, effect VARCHAR,
    genotype VARCHAR);

CREATE TABLE condition(population_id INTEGER NOT NULL, rule_no INTEGER NOT NULL, "attribute" SMALLINT NOT NULL, symbol
    VARCHAR NOT NULL, up_to VARCHAR);

CREATE TABLE effect(population_id INTEGER NOT NULL, rule_no INTEGER NOT NULL, outcome SMALLINT NOT NULL, "attribute"
    SMALLINT NOT NULL, symbol VARCHAR NOT NULL, probability DOUBLE);

CREATE TABLE mark(population_id INTEGER NOT NULL, rule_no INTEGER NOT NULL, "attribute" SMALLINT NOT NULL, symbol
    VARCHAR NOT NULL);

CREATE TABLE metric(run_id INTEGER NOT NULL, "label" VARCHAR, trial BIGINT, "name" VARCHAR NOT NULL, "value" DOUBLE NOT
    NULL);

CREATE TABLE population(population_id INTEGER, run_id INTEGER NOT NULL, parts_id INTEGER NOT NULL, source_id INTEGER,
    "label" VARCHAR NOT NULL, content_hash VARCHAR NOT NULL, learner VARCHAR, "method" VARCHAR, parameters JSON NOT
    NULL, settings JSON, "checkpoint" JSON, attributes INTEGER NOT NULL, rules INTEGER NOT NULL, theta_r DOUBLE NOT
    NULL, theta_exp BIGINT NOT NULL, trial BIGINT, "time" BIGINT, created_at TIMESTAMP NOT NULL, action_count INTEGER,
    PRIMARY KEY(population_id), UNIQUE(run_id, "label"));

CREATE TABLE "rule"(population_id INTEGER NOT NULL, rule_no INTEGER NOT NULL, actions INTEGER[] NOT NULL, outcome_counts
    BIGINT[] NOT NULL, quality DOUBLE NOT NULL, reward DOUBLE NOT NULL, immediate_reward DOUBLE NOT NULL, reward_b
    DOUBLE NOT NULL, t_av DOUBLE NOT NULL, numerosity BIGINT NOT NULL, experience BIGINT NOT NULL, t_alp BIGINT NOT
    NULL, t_ga BIGINT NOT NULL, t_bseq BIGINT NOT NULL, enhanceable BOOLEAN NOT NULL, aliased_state VARCHAR[], pai_state
    VARCHAR[], condition_symbols SMALLINT NOT NULL, condition_text VARCHAR NOT NULL, effect_text VARCHAR, mark_text
    VARCHAR, genotype VARCHAR, advantage DOUBLE, baseline DOUBLE, noise DOUBLE, shares DOUBLE[], usage DOUBLE, loss
    DOUBLE, rule_id BIGINT, born_trial BIGINT, born_step BIGINT, parent_id BIGINT, second_parent_id BIGINT, "operator"
    VARCHAR, support BIGINT);

CREATE TABLE run(run_id INTEGER, uuid VARCHAR NOT NULL, "name" VARCHAR NOT NULL, status VARCHAR NOT NULL, learner
    VARCHAR, experiment VARCHAR, origin VARCHAR, note VARCHAR, "error" VARCHAR, environment JSON, parameters JSON NOT
    NULL, versions JSON NOT NULL, seed BIGINT, trials BIGINT, checkpoint_every BIGINT, attribute_names VARCHAR[],
    action_names VARCHAR[], tags VARCHAR[] NOT NULL, started_at TIMESTAMP NOT NULL, finished_at TIMESTAMP, "seconds"
    DOUBLE, process VARCHAR, heard_at TIMESTAMP, code VARCHAR, schedule JSON, stopped_by VARCHAR, unrecorded_steps
    BIGINT, PRIMARY KEY(run_id), UNIQUE("name"), UNIQUE(uuid));

CREATE TABLE transition(run_id INTEGER NOT NULL, perception VARCHAR[] NOT NULL, "action" INTEGER NOT NULL,
    next_perception VARCHAR[] NOT NULL, count BIGINT NOT NULL, reward DOUBLE, terminated BIGINT, starts BIGINT, held_out
    BOOLEAN, reward_variance DOUBLE, positions BIGINT[], rewards DOUBLE[]);

CREATE TABLE verdict(population_id INTEGER NOT NULL, rule_no INTEGER NOT NULL, kept BOOLEAN NOT NULL, reason VARCHAR NOT
    NULL, subsumer INTEGER, reward DOUBLE, immediate_reward DOUBLE, reward_b DOUBLE, numerosity BIGINT);

INSERT INTO alembic_version VALUES ('alcs0011');
