-- A store of format version 1, as sqlite3's .dump gives it. It must open for ever, so never change this file.
BEGIN TRANSACTION;
CREATE TABLE approvals (
	id TEXT NOT NULL, 
	tool TEXT NOT NULL, 
	arguments TEXT, 
	user TEXT, 
	approvers TEXT NOT NULL, 
	run_id TEXT, 
	status TEXT NOT NULL, 
	created_at DOUBLE NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	decided_at DOUBLE, 
	decided_by TEXT, 
	edited TEXT, 
	reason TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "approvals" VALUES('a1','refund','{"order":"A1"}','ada','["supervisor"]',NULL,'pending',1.79822646839801120761e+09,1.79823006839801120761e+09,NULL,NULL,NULL,NULL);
CREATE TABLE cache (
	user TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	stored_at DOUBLE NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	value TEXT, 
	PRIMARY KEY (user, "key")
);
CREATE TABLE effects (
	"key" TEXT NOT NULL, 
	tool TEXT NOT NULL, 
	arguments TEXT, 
	user TEXT, 
	run_id TEXT, 
	started_at DOUBLE NOT NULL, 
	finished_at DOUBLE, 
	outcome TEXT, 
	PRIMARY KEY ("key")
);
INSERT INTO "effects" VALUES('e1','refund','{"order":"A1"}','ada',NULL,1.7982264684294793606e+09,NULL,NULL);
CREATE TABLE page_uses (
	owner TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	PRIMARY KEY (owner, digest)
);
INSERT INTO "page_uses" VALUES('review:bd9abc7cd1a1','0ec85b1ea911a7c152d9cf452ec16d67');
INSERT INTO "page_uses" VALUES('run:first','0ec85b1ea911a7c152d9cf452ec16d67');
INSERT INTO "page_uses" VALUES('run:first','00ab6f4ea1a1a6936226b2f943f50e4a');
INSERT INTO "page_uses" VALUES('run:first','8d2f9156c08c1c093afa5932299d6e9e');
INSERT INTO "page_uses" VALUES('run:first','1fdc096e08da500184a20690023dfe03');
CREATE TABLE pages (
	digest TEXT NOT NULL, 
	previous TEXT, 
	text TEXT NOT NULL, 
	PRIMARY KEY (digest)
);
INSERT INTO "pages" VALUES('0ec85b1ea911a7c152d9cf452ec16d67',NULL,'{"schema":{"type":"object","properties":{"city":{"type":"string","x-verbatim":true}},"required":["city"]},"instructions":null,"examples":[],"max_attempts":5,"min_confidence":0.5,"on":null}');
INSERT INTO "pages" VALUES('1fdc096e08da500184a20690023dfe03',NULL,'[{"role":"system","content":"从用户的文本中提取信息，输出 JSON。\n- city (quote)\nquote 是从原文照抄的字符串。\n文本没有提到的填 null 或 []。"},{"role":"user","content":"我在成都市。"},{"role":"assistant","content":"{\"city\": \"北京市\"}"},{"role":"user","content":"上面的回答有误：\n- /city: \"北京市\" is not in the text; copy it exactly\n请改正这些错误，重新输出完整的 JSON。"}]');
INSERT INTO "pages" VALUES('7da0ea2e797b1f30929af58a690a60e5',NULL,'{"name":"StructuredOutputWorkflow","doc":"Text in, a valid and grounded value out: `await workflow.run(text=...)` gives an Extraction.\n\nThe arguments are defaults that `run` may override. `timeout` counts working time, not loading or queueing.","nodes":[{"name":"generate_json","kind":"step","doc":"Ask the model. After a failure, show it the errors and decode only the fields that they name.","fields":[]},{"name":"validate_json","kind":"step","doc":"Parse the reply, and check it against the schema, the text and the caller''s validators.","fields":[]},{"name":"StartEvent","kind":"start","doc":"","fields":[]},{"name":"ValidationFailedEvent","kind":"event","doc":"The reply is not valid. `errors` says why, field by field.","fields":[{"name":"error_message","type":"str","required":true,"description":""},{"name":"invalid_text","type":"str","required":true,"description":""},{"name":"source_text","type":"str","required":true,"description":""},{"name":"errors","type":"list[FieldError]","required":false,"description":""');
INSERT INTO "pages" VALUES('00ab6f4ea1a1a6936226b2f943f50e4a','7da0ea2e797b1f30929af58a690a60e5','}]},{"name":"GenerationCompleteEvent","kind":"event","doc":"The model has replied. For a long document, this is its parts'' replies merged.","fields":[{"name":"generated_text","type":"str","required":true,"description":""},{"name":"source_text","type":"str","required":true,"description":""}]},{"name":"StopEvent","kind":"stop","doc":"","fields":[]}],"edges":[{"source":"generate_json","target":"GenerationCompleteEvent","wait":false},{"source":"validate_json","target":"StopEvent","wait":false},{"source":"validate_json","target":"ValidationFailedEvent","wait":false},{"source":"StartEvent","target":"generate_json","wait":false},{"source":"ValidationFailedEvent","target":"generate_json","wait":false},{"source":"GenerationCompleteEvent","target":"validate_json","wait":false}]}');
INSERT INTO "pages" VALUES('8d2f9156c08c1c093afa5932299d6e9e',NULL,'[{"role":"system","content":"从用户的文本中提取信息，输出 JSON。\n- city (quote)\nquote 是从原文照抄的字符串。\n文本没有提到的填 null 或 []。"},{"role":"user","content":"我在成都市。"}]');
CREATE TABLE review_items (
	id TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	status TEXT NOT NULL, 
	reason TEXT, 
	payload TEXT NOT NULL, 
	options TEXT, 
	user TEXT, 
	roles TEXT NOT NULL, 
	run_id TEXT, 
	created_at DOUBLE NOT NULL, 
	settled_at DOUBLE, 
	settled_by TEXT, 
	resolution TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "review_items" VALUES('bd9abc7cd1a1','needs_review','open','"the model gave no probabilities, so the confidence is unknown"','{"value":{"city":"成都市"},"text":"我在成都市。","sources":{"/city":{"start":2,"end":5,"text":"成都市","page":null,"ambiguous":false}},"confidence":{"/city":null},"attempts":2,"was_fixed":true,"needs_review":true,"review_reasons":[{"pointer":"","message":"the model gave no probabilities, so the confidence is unknown"}],"conflicts":[],"usage":{"prompt_tokens":239,"completion_tokens":28,"cached_tokens":0},"model":"scripted","run_id":"first","on":null}','0ec85b1ea911a7c152d9cf452ec16d67','ada','["reviewer"]','first',1.79822646835263109206e+09,NULL,NULL,NULL);
CREATE TABLE runs (
	id TEXT NOT NULL, 
	workflow TEXT NOT NULL, 
	user TEXT, 
	status TEXT NOT NULL, 
	started_at DOUBLE NOT NULL, 
	ended_at DOUBLE, 
	checkpoint DOUBLE, 
	tokens INTEGER NOT NULL, 
	preview TEXT, 
	body TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "runs" VALUES('first','StructuredOutputWorkflow','ada','done',1.79822646770816421506e+09,1.79822646839028382303e+09,1.79822646778176331518e+09,267,'"我在成都市。"','{"module":"workflows.extract.workflow","models":[{"name":"scripted","window":32768,"max_tokens":2048,"sampling":{"temperature":0.0,"top_k":50,"top_p":0.95,"seed":null,"max_tokens":null},"constrained":false,"wide_cost":1.5}],"input":{"name":"StartEvent","data":{"text":"我在成都市。"},"at":1798226467.7255177,"module":"workflows.events"},"result":{"value":{"city":"成都市"},"text":"我在成都市。","sources":{"/city":{"start":2,"end":5,"text":"成都市","page":null,"ambiguous":false}},"confidence":{"/city":null},"attempts":2,"was_fixed":true,"needs_review":true,"review_reasons":[{"pointer":"","message":"the model gave no probabilities, so the confidence is unknown"}],"conflicts":[],"usage":{"prompt_tokens":239,"completion_tokens":28,"cached_tokens":0},"model":"scripted","run_id":"first","on":null},"options":"0ec85b1ea911a7c152d9cf452ec16d67","graph":"00ab6f4ea1a1a6936226b2f943f50e4a"}');
CREATE TABLE snapshots (
	kind TEXT NOT NULL, 
	user TEXT NOT NULL, 
	id TEXT NOT NULL, 
	version INTEGER NOT NULL, 
	saved_at DOUBLE NOT NULL, 
	payload TEXT, 
	PRIMARY KEY (kind, user, id)
);
INSERT INTO "snapshots" VALUES('conversation','ada','c1',1,1.79822646843948411943e+09,'{"turns":1}');
CREATE TABLE steps (
	run_id TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	status TEXT NOT NULL, 
	started_at DOUBLE NOT NULL, 
	seconds DOUBLE NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (run_id, number)
);
INSERT INTO "steps" VALUES('first',0,'generate_json','done',1.79822646772579288485e+09,3.05576324462890625e-02,'{"input":{"name":"StartEvent","data":{"text":"我在成都市。"},"at":1798226467.7257886,"module":"workflows.events"},"outputs":[{"name":"GenerationCompleteEvent","data":{"generated_text":"{\"city\": \"北京市\"}","source_text":"我在成都市。"},"at":1798226467.7563412,"module":"workflows.extract.events"}],"calls":[{"messages":"8d2f9156c08c1c093afa5932299d6e9e","sampling":{"temperature":0.0,"top_k":50,"top_p":0.95,"seed":null,"max_tokens":null},"reply":"{\"city\": \"北京市\"}","finish":"stop","usage":{"prompt_tokens":81,"completion_tokens":14},"model":"scripted","started_at":1798226467.7465045,"seconds":0.00045371055603027344}]}');
INSERT INTO "steps" VALUES('first',1,'validate_json','done',1.79822646775730323786e+09,9.10282135009765625e-04,'{"input":{"name":"GenerationCompleteEvent","data":{"generated_text":"{\"city\": \"北京市\"}","source_text":"我在成都市。"},"at":1798226467.7572992,"module":"workflows.extract.events"},"outputs":[{"name":"ValidationFailedEvent","data":{"error_message":"/city: \"北京市\" is not in the text; copy it exactly","invalid_text":"{\"city\": \"北京市\"}","source_text":"我在成都市。","errors":[{"pointer":"/city","message":"\"北京市\" is not in the text; copy it exactly"}]},"at":1798226467.7582097,"module":"workflows.extract.events"}]}');
INSERT INTO "steps" VALUES('first',2,'generate_json','done',1.79822646775855636601e+09,2.317905426025390625e-03,'{"input":{"name":"ValidationFailedEvent","data":{"error_message":"/city: \"北京市\" is not in the text; copy it exactly","invalid_text":"{\"city\": \"北京市\"}","source_text":"我在成都市。","errors":[{"pointer":"/city","message":"\"北京市\" is not in the text; copy it exactly"}]},"at":1798226467.7585535,"module":"workflows.extract.events"},"outputs":[{"name":"GenerationCompleteEvent","data":{"generated_text":"{\"city\": \"成都市\"}","source_text":"我在成都市。"},"at":1798226467.7608697,"module":"workflows.extract.events"}],"calls":[{"messages":"1fdc096e08da500184a20690023dfe03","reject":{"/city":["北京市"]},"sampling":{"temperature":0.0,"top_k":50,"top_p":0.95,"seed":null,"max_tokens":null},"reply":"{\"city\": \"成都市\"}","finish":"stop","usage":{"prompt_tokens":158,"completion_tokens":14},"model":"scripted","started_at":1798226467.7603009,"seconds":0.0001685619354248047}]}');
INSERT INTO "steps" VALUES('first',3,'validate_json','done',1.79822646776975274092e+09,1.18396282196044921875e-02,'{"input":{"name":"GenerationCompleteEvent","data":{"generated_text":"{\"city\": \"成都市\"}","source_text":"我在成都市。"},"at":1798226467.769745,"module":"workflows.extract.events"},"outputs":[{"name":"StopEvent","data":{"result":{"value":{"city":"成都市"},"text":"我在成都市。","sources":{"/city":{"start":2,"end":5,"text":"成都市","page":null,"ambiguous":false}},"confidence":{"/city":null},"attempts":2,"was_fixed":true,"needs_review":true,"review_reasons":[{"pointer":"","message":"the model gave no probabilities, so the confidence is unknown"}],"conflicts":[],"usage":{"prompt_tokens":239,"completion_tokens":28,"cached_tokens":0},"model":"scripted","run_id":"first","on":null}},"at":1798226467.781544,"module":"workflows.events"}]}');
CREATE TABLE tenon_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT tenon_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "tenon_version" VALUES('1');
CREATE INDEX ix_runs_user ON runs (user);
CREATE INDEX ix_runs_checkpoint ON runs (checkpoint);
CREATE INDEX ix_runs_started_at ON runs (started_at);
CREATE INDEX ix_review_items_status ON review_items (status);
CREATE INDEX ix_review_items_created_at ON review_items (created_at);
CREATE INDEX ix_review_items_run_id ON review_items (run_id);
CREATE INDEX ix_approvals_run_id ON approvals (run_id);
CREATE INDEX ix_approvals_status ON approvals (status);
CREATE INDEX ix_effects_finished_at ON effects (finished_at);
CREATE INDEX ix_effects_run_id ON effects (run_id);
CREATE INDEX ix_cache_expires_at ON cache (expires_at);
CREATE TABLE tickets (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	"key" TEXT NOT NULL, 
	created_at DOUBLE NOT NULL, 
	customer_id TEXT, 
	ticket TEXT NOT NULL, 
	UNIQUE ("key")
);
CREATE TABLE api_keys (
	id TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	user TEXT NOT NULL, 
	roles TEXT NOT NULL, 
	created_at DOUBLE NOT NULL, 
	revoked_at DOUBLE, 
	PRIMARY KEY (id)
);
INSERT INTO "api_keys" VALUES('k1','2bb80d537b1da3e38bd30361aa855686bde0eacd7162fef6a25fe97bf527a25b','ada','["reviewer"]',1798226468.0,NULL);
CREATE TABLE replicas (
	id TEXT NOT NULL, 
	beats INTEGER NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE jobs (
	id TEXT NOT NULL, 
	user TEXT NOT NULL, 
	options TEXT NOT NULL, 
	created_at DOUBLE NOT NULL, 
	cancelled_at DOUBLE, 
	PRIMARY KEY (id)
);
INSERT INTO "jobs" VALUES('j1','ada','{"schema":"city"}',1798226468.0,NULL);
CREATE TABLE job_rows (
	job TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	status TEXT NOT NULL, 
	item TEXT NOT NULL, 
	record TEXT, 
	PRIMARY KEY (job, number)
);
INSERT INTO "job_rows" VALUES('j1',0,'waiting','{"id":1,"text":"成都市"}',NULL);
CREATE INDEX ix_tickets_customer_id ON tickets (customer_id);
CREATE INDEX ix_jobs_user ON jobs (user);
CREATE INDEX ix_job_rows_status ON job_rows (status);
COMMIT;
