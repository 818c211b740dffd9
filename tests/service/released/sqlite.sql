-- A dump of a database that gradmend 0.1.0 wrote, and was killed on.
BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE blob_chunks (
	"key" VARCHAR(128) NOT NULL, 
	position INTEGER NOT NULL, 
	created_at DATETIME NOT NULL, 
	data BLOB NOT NULL, 
	CONSTRAINT pk_blob_chunks PRIMARY KEY ("key", position)
);
INSERT INTO "blob_chunks" VALUES('uploads/f47194bb38a84888abbf78f49a0cc293',0,'2026-12-25 16:53:06.237571',X'666F7220626174636820696E20646174613A0A202020206C6F7373286261746368292E6261636B7761726428290A');
INSERT INTO "blob_chunks" VALUES('uploads/f3e30589993d4c98bf205af9540cabff',0,'2026-12-25 16:53:06.557128',X'666F7220626174636820696E20646174613A0A202020206C6F7373286261746368292E6261636B7761726428290A');
INSERT INTO "blob_chunks" VALUES('uploads/9a9cb3190775429a88017fe65abbab56',0,'2026-12-25 16:53:06.858974',X'666F7220626174636820696E20646174613A0A202020206C6F7373286261746368292E6261636B7761726428290A');
INSERT INTO "blob_chunks" VALUES('uploads/186178563860457883413de3f8408acc',0,'2026-12-25 16:53:06.935976',X'666F7220626174636820696E20646174613A0A202020206C6F7373286261746368292E6261636B7761726428290A');
INSERT INTO "blob_chunks" VALUES('uploads/1107cfbc700f492988c79fc354b7230f',0,'2026-12-25 16:53:07.585411',X'666F7220626174636820696E20646174613A0A202020206C6F7373286261746368292E6261636B7761726428290A');
INSERT INTO "blob_chunks" VALUES('uploads/18b4c9e7372b49d5ae0c51fde54c5d01',0,'2026-12-25 16:53:07.714060',X'504B0304140000000800A386995D3B89F68B08000000060000000B00000067616E2F6D61696E2E7079AB50B05530E40200504B01021403140000000800A386995D3B89F68B08000000060000000B000000000000000000000080010000000067616E2F6D61696E2E7079504B0506000000000100010039000000310000000000');
CREATE TABLE job_events (
	job_id VARCHAR(32) NOT NULL, 
	number INTEGER NOT NULL, 
	kind VARCHAR(16) NOT NULL, 
	data_json TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT pk_job_events PRIMARY KEY (job_id, number), 
	CONSTRAINT fk_job_events_job_id FOREIGN KEY(job_id) REFERENCES jobs (id) ON DELETE CASCADE
);
INSERT INTO "job_events" VALUES('f47194bb38a84888abbf78f49a0cc293',1,'state','{"state": "queued"}','2026-12-25 16:53:06.273135');
INSERT INTO "job_events" VALUES('f47194bb38a84888abbf78f49a0cc293',2,'state','{"state": "running"}','2026-12-25 16:53:06.370439');
INSERT INTO "job_events" VALUES('f47194bb38a84888abbf78f49a0cc293',3,'progress','{"stage":"trace","message":"first line\nsecond line","updates":null,"loss":null}','2026-12-25 16:53:06.427669');
INSERT INTO "job_events" VALUES('f47194bb38a84888abbf78f49a0cc293',4,'progress','{"stage":"verify","message":"Training","updates":50,"loss":null}','2026-12-25 16:53:06.427679');
INSERT INTO "job_events" VALUES('f47194bb38a84888abbf78f49a0cc293',5,'state','{"state": "done"}','2026-12-25 16:53:06.455378');
INSERT INTO "job_events" VALUES('f3e30589993d4c98bf205af9540cabff',1,'state','{"state": "queued"}','2026-12-25 16:53:06.563233');
INSERT INTO "job_events" VALUES('f3e30589993d4c98bf205af9540cabff',2,'state','{"state": "running"}','2026-12-25 16:53:06.642394');
INSERT INTO "job_events" VALUES('f3e30589993d4c98bf205af9540cabff',3,'progress','{"stage":"trace","message":"first line\nsecond line","updates":null,"loss":null}','2026-12-25 16:53:06.742416');
INSERT INTO "job_events" VALUES('f3e30589993d4c98bf205af9540cabff',4,'state','{"state": "done"}','2026-12-25 16:53:06.773299');
INSERT INTO "job_events" VALUES('9a9cb3190775429a88017fe65abbab56',1,'state','{"state": "queued"}','2026-12-25 16:53:06.873799');
INSERT INTO "job_events" VALUES('9a9cb3190775429a88017fe65abbab56',2,'state','{"state": "running"}','2026-12-25 16:53:06.944506');
INSERT INTO "job_events" VALUES('186178563860457883413de3f8408acc',1,'state','{"state": "queued"}','2026-12-25 16:53:06.980420');
INSERT INTO "job_events" VALUES('9a9cb3190775429a88017fe65abbab56',3,'progress','{"stage":"trace","message":"first line\nsecond line","updates":null,"loss":null}','2026-12-25 16:53:07.097760');
INSERT INTO "job_events" VALUES('9a9cb3190775429a88017fe65abbab56',4,'progress','{"stage":"verify","message":"Training","updates":50,"loss":null}','2026-12-25 16:53:07.097774');
INSERT INTO "job_events" VALUES('9a9cb3190775429a88017fe65abbab56',5,'state','{"state": "done"}','2026-12-25 16:53:07.157573');
INSERT INTO "job_events" VALUES('186178563860457883413de3f8408acc',2,'state','{"state": "running"}','2026-12-25 16:53:07.182230');
INSERT INTO "job_events" VALUES('186178563860457883413de3f8408acc',3,'progress','{"stage":"trace","message":"first line\nsecond line","updates":null,"loss":null}','2026-12-25 16:53:07.421172');
INSERT INTO "job_events" VALUES('1107cfbc700f492988c79fc354b7230f',1,'state','{"state": "queued"}','2026-12-25 16:53:07.594184');
INSERT INTO "job_events" VALUES('1107cfbc700f492988c79fc354b7230f',2,'state','{"state": "cancelled"}','2026-12-25 16:53:07.658713');
INSERT INTO "job_events" VALUES('18b4c9e7372b49d5ae0c51fde54c5d01',1,'state','{"state": "queued"}','2026-12-25 16:53:07.724931');
CREATE TABLE job_tokens (
	job_id VARCHAR(32) NOT NULL, 
	token_hash VARCHAR(64) NOT NULL, 
	CONSTRAINT pk_job_tokens PRIMARY KEY (job_id, token_hash), 
	CONSTRAINT fk_job_tokens_job_id FOREIGN KEY(job_id) REFERENCES jobs (id) ON DELETE CASCADE
);
INSERT INTO "job_tokens" VALUES('18b4c9e7372b49d5ae0c51fde54c5d01','944bf7d530de7a55309e19989a7654fcab5f83ce30be0cc677b4bd0026b06dd6');
CREATE TABLE jobs (
	number INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	id VARCHAR(32) NOT NULL, 
	state VARCHAR(16) NOT NULL, 
	verdict VARCHAR(16), 
	created_at DATETIME NOT NULL, 
	started_at DATETIME, 
	finished_at DATETIME, 
	due_at DATETIME, 
	holder_token_hash VARCHAR(64), 
	attempts INTEGER NOT NULL, 
	event_count INTEGER NOT NULL, 
	upload_key VARCHAR(128) NOT NULL, 
	upload_size BIGINT NOT NULL, 
	filename TEXT NOT NULL, 
	entry TEXT NOT NULL, 
	args JSON NOT NULL, 
	choose VARCHAR(16), 
	from_torch VARCHAR(16), 
	traceback TEXT, 
	patch BLOB, 
	report_json TEXT, 
	CONSTRAINT uq_jobs_id UNIQUE (id)
);
INSERT INTO "jobs" VALUES(1,'f47194bb38a84888abbf78f49a0cc293','done','verified','2026-12-25 16:53:06.246057','2026-12-25 16:53:06.358147','2026-12-25 16:53:06.444657',NULL,NULL,1,5,'uploads/f47194bb38a84888abbf78f49a0cc293',46,'train.py','train.py','[]',NULL,NULL,NULL,NULL,'{"schema":1,"verdict":"verified","reason":null,"reason_code":null,"entry":"train.py","patch":"--- a/train.py\r\n+++ b/train.py\r\n@@ -1 +1 @@\r\n-# caf�\r\n+# th�\r\n","patch_base64":"LS0tIGEvdHJhaW4ucHkNCisrKyBiL3RyYWluLnB5DQpAQCAtMSArMSBAQA0KLSMgY2Fm6Q0KKyMgdGjpDQo=","candidate":"","alternatives":[],"hazards":[],"edits":[],"attempts":[],"caveats":[],"notes":[],"checks":[],"losses":[],"substitutions":[],"output":"{\"files\": {\"train.py\": 46}, \"args\": [], \"patch\": null, \"traceback\": null, \"choose\": null, \"from_torch\": null, \"sandboxed\": false}","environment":{"gradmend":"","python":"","torch":"","device":"","sandbox":""}}');
INSERT INTO "jobs" VALUES(2,'f3e30589993d4c98bf205af9540cabff','done','failed','2026-12-25 16:53:06.560007','2026-12-25 16:53:06.633384','2026-12-25 16:53:06.760752',NULL,NULL,1,4,'uploads/f3e30589993d4c98bf205af9540cabff',46,'训练.py','训练.py','["fail"]',NULL,NULL,NULL,NULL,'{"schema":1,"verdict":"failed","reason":"It never trains.","reason_code":"never_trains","entry":"","patch":"","patch_base64":null,"candidate":"","alternatives":[],"hazards":[],"edits":[],"attempts":[],"caveats":[],"notes":[],"checks":[],"losses":[],"substitutions":[],"output":"","environment":{"gradmend":"","python":"","torch":"","device":"","sandbox":""}}');
INSERT INTO "jobs" VALUES(3,'9a9cb3190775429a88017fe65abbab56','done','verified','2026-12-25 16:53:06.866347','2026-12-25 16:53:06.930726','2026-12-25 16:53:07.145014',NULL,NULL,1,5,'uploads/9a9cb3190775429a88017fe65abbab56',46,'train.py','train.py','["hold", "."]',NULL,NULL,NULL,NULL,'{"schema":1,"verdict":"verified","reason":null,"reason_code":null,"entry":"train.py","patch":"--- a/train.py\r\n+++ b/train.py\r\n@@ -1 +1 @@\r\n-# caf�\r\n+# th�\r\n","patch_base64":"LS0tIGEvdHJhaW4ucHkNCisrKyBiL3RyYWluLnB5DQpAQCAtMSArMSBAQA0KLSMgY2Fm6Q0KKyMgdGjpDQo=","candidate":"","alternatives":[],"hazards":[],"edits":[],"attempts":[],"caveats":[],"notes":[],"checks":[],"losses":[],"substitutions":[],"output":"{\"files\": {\"train.py\": 46}, \"args\": [\"hold\", \".\"], \"patch\": null, \"traceback\": null, \"choose\": null, \"from_torch\": null, \"sandboxed\": false}","environment":{"gradmend":"","python":"","torch":"","device":"","sandbox":""}}');
INSERT INTO "jobs" VALUES(4,'186178563860457883413de3f8408acc','running',NULL,'2026-12-25 16:53:06.972296','2026-12-25 16:53:07.178242',NULL,'2026-12-25 16:53:38.448456','23955c40ba882ba161b787da072e599b45910b2cdd9669fc61a146b6be58a559',1,3,'uploads/186178563860457883413de3f8408acc',46,'train.py','train.py','["hold", "gate-of-the-released-job"]',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES(5,'1107cfbc700f492988c79fc354b7230f','cancelled',NULL,'2026-12-25 16:53:07.590026',NULL,'2026-12-25 16:53:07.644645',NULL,NULL,0,2,'uploads/1107cfbc700f492988c79fc354b7230f',46,'train.py','train.py','[]',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES(6,'18b4c9e7372b49d5ae0c51fde54c5d01','queued',NULL,'2026-12-25 16:53:07.720935',NULL,NULL,'2026-12-25 16:53:37.747821',NULL,0,1,'uploads/18b4c9e7372b49d5ae0c51fde54c5d01',128,'gan.zip','main.py','["-b", "a b"]','cut','1.4','Error: é',X'2D2D2D20612F6D61696E2E70790A2B2B2B20622F6D61696E2E70790A4040202D31202B312040400A2D78203D20310A2B78203D20320A',NULL);
CREATE INDEX ix_jobs_state_due_at ON jobs (state, due_at);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('jobs',6);
COMMIT;
