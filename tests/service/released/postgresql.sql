-- A dump of a database that gradmend 0.1.0 wrote, and was killed on.
SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.alembic_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.blob_chunks (
    key character varying(128) NOT NULL,
    "position" integer NOT NULL,
    created_at timestamp with time zone NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.job_events (
    job_id character varying(32) NOT NULL,
    number integer NOT NULL,
    kind character varying(16) NOT NULL,
    data_json text NOT NULL,
    created_at timestamp with time zone NOT NULL
);
CREATE TABLE public.job_tokens (
    job_id character varying(32) NOT NULL,
    token_hash character varying(64) NOT NULL
);
CREATE TABLE public.jobs (
    number bigint NOT NULL,
    id character varying(32) NOT NULL,
    state character varying(16) NOT NULL,
    verdict character varying(16),
    created_at timestamp with time zone NOT NULL,
    started_at timestamp with time zone,
    finished_at timestamp with time zone,
    due_at timestamp with time zone,
    holder_token_hash character varying(64),
    attempts integer NOT NULL,
    event_count integer NOT NULL,
    upload_key character varying(128) NOT NULL,
    upload_size bigint NOT NULL,
    filename text NOT NULL,
    entry text NOT NULL,
    args json NOT NULL,
    choose character varying(16),
    from_torch character varying(16),
    traceback text,
    patch bytea,
    report_json text
);
CREATE SEQUENCE public.jobs_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.jobs_number_seq OWNED BY public.jobs.number;
ALTER TABLE ONLY public.jobs ALTER COLUMN number SET DEFAULT nextval('public.jobs_number_seq'::regclass);
INSERT INTO public.alembic_version VALUES ('0001');
INSERT INTO public.blob_chunks VALUES ('uploads/3cc5d96798a3474abbb2e36a210c560a', 0, '2026-12-25 16:53:16.666386+00', '\x666f7220626174636820696e20646174613a0a202020206c6f7373286261746368292e6261636b7761726428290a');
INSERT INTO public.blob_chunks VALUES ('uploads/16d328932afe43c98b265ea3fe377427', 0, '2026-12-25 16:53:17.208638+00', '\x666f7220626174636820696e20646174613a0a202020206c6f7373286261746368292e6261636b7761726428290a');
INSERT INTO public.blob_chunks VALUES ('uploads/75437590c52040ff8ad2a2f23df7afe1', 0, '2026-12-25 16:53:17.544755+00', '\x666f7220626174636820696e20646174613a0a202020206c6f7373286261746368292e6261636b7761726428290a');
INSERT INTO public.blob_chunks VALUES ('uploads/ba13d2ddf82e4f64b8468ef4df95ee48', 0, '2026-12-25 16:53:17.612816+00', '\x666f7220626174636820696e20646174613a0a202020206c6f7373286261746368292e6261636b7761726428290a');
INSERT INTO public.blob_chunks VALUES ('uploads/486804f8a0b044d9bab8bf9eb07e4ce2', 0, '2026-12-25 16:53:18.190158+00', '\x666f7220626174636820696e20646174613a0a202020206c6f7373286261746368292e6261636b7761726428290a');
INSERT INTO public.blob_chunks VALUES ('uploads/5b63f2eebf46462bbda3403e88e54ad7', 0, '2026-12-25 16:53:18.356554+00', '\x504b0304140000000800a986995d3b89f68b08000000060000000b00000067616e2f6d61696e2e7079ab50b05530e40200504b01021403140000000800a986995d3b89f68b08000000060000000b000000000000000000000080010000000067616e2f6d61696e2e7079504b0506000000000100010039000000310000000000');
INSERT INTO public.job_events VALUES ('3cc5d96798a3474abbb2e36a210c560a', 1, 'state', '{"state": "queued"}', '2026-12-25 16:53:16.706607+00');
INSERT INTO public.job_events VALUES ('3cc5d96798a3474abbb2e36a210c560a', 2, 'state', '{"state": "running"}', '2026-12-25 16:53:16.942927+00');
INSERT INTO public.job_events VALUES ('3cc5d96798a3474abbb2e36a210c560a', 3, 'progress', '{"stage":"trace","message":"first line\nsecond line","updates":null,"loss":null}', '2026-12-25 16:53:17.0621+00');
INSERT INTO public.job_events VALUES ('3cc5d96798a3474abbb2e36a210c560a', 4, 'progress', '{"stage":"verify","message":"Training","updates":50,"loss":null}', '2026-12-25 16:53:17.06211+00');
INSERT INTO public.job_events VALUES ('3cc5d96798a3474abbb2e36a210c560a', 5, 'state', '{"state": "done"}', '2026-12-25 16:53:17.114388+00');
INSERT INTO public.job_events VALUES ('16d328932afe43c98b265ea3fe377427', 1, 'state', '{"state": "queued"}', '2026-12-25 16:53:17.224559+00');
INSERT INTO public.job_events VALUES ('16d328932afe43c98b265ea3fe377427', 2, 'state', '{"state": "running"}', '2026-12-25 16:53:17.296125+00');
INSERT INTO public.job_events VALUES ('16d328932afe43c98b265ea3fe377427', 3, 'progress', '{"stage":"trace","message":"first line\nsecond line","updates":null,"loss":null}', '2026-12-25 16:53:17.417086+00');
INSERT INTO public.job_events VALUES ('16d328932afe43c98b265ea3fe377427', 4, 'state', '{"state": "done"}', '2026-12-25 16:53:17.454818+00');
INSERT INTO public.job_events VALUES ('75437590c52040ff8ad2a2f23df7afe1', 1, 'state', '{"state": "queued"}', '2026-12-25 16:53:17.565533+00');
INSERT INTO public.job_events VALUES ('ba13d2ddf82e4f64b8468ef4df95ee48', 1, 'state', '{"state": "queued"}', '2026-12-25 16:53:17.637563+00');
INSERT INTO public.job_events VALUES ('75437590c52040ff8ad2a2f23df7afe1', 2, 'state', '{"state": "running"}', '2026-12-25 16:53:17.64343+00');
INSERT INTO public.job_events VALUES ('75437590c52040ff8ad2a2f23df7afe1', 3, 'progress', '{"stage":"trace","message":"first line\nsecond line","updates":null,"loss":null}', '2026-12-25 16:53:17.726604+00');
INSERT INTO public.job_events VALUES ('75437590c52040ff8ad2a2f23df7afe1', 4, 'progress', '{"stage":"verify","message":"Training","updates":50,"loss":null}', '2026-12-25 16:53:17.726614+00');
INSERT INTO public.job_events VALUES ('75437590c52040ff8ad2a2f23df7afe1', 5, 'state', '{"state": "done"}', '2026-12-25 16:53:17.744704+00');
INSERT INTO public.job_events VALUES ('ba13d2ddf82e4f64b8468ef4df95ee48', 2, 'state', '{"state": "running"}', '2026-12-25 16:53:17.760989+00');
INSERT INTO public.job_events VALUES ('ba13d2ddf82e4f64b8468ef4df95ee48', 3, 'progress', '{"stage":"trace","message":"first line\nsecond line","updates":null,"loss":null}', '2026-12-25 16:53:17.984639+00');
INSERT INTO public.job_events VALUES ('486804f8a0b044d9bab8bf9eb07e4ce2', 1, 'state', '{"state": "queued"}', '2026-12-25 16:53:18.214723+00');
INSERT INTO public.job_events VALUES ('486804f8a0b044d9bab8bf9eb07e4ce2', 2, 'state', '{"state": "cancelled"}', '2026-12-25 16:53:18.307192+00');
INSERT INTO public.job_events VALUES ('5b63f2eebf46462bbda3403e88e54ad7', 1, 'state', '{"state": "queued"}', '2026-12-25 16:53:18.371286+00');
INSERT INTO public.job_tokens VALUES ('5b63f2eebf46462bbda3403e88e54ad7', 'a43085ab317d863f8356e6930548fc5d9fef881ec7f551bd187861245590e720');
INSERT INTO public.jobs VALUES (5, '486804f8a0b044d9bab8bf9eb07e4ce2', 'cancelled', NULL, '2026-12-25 16:53:18.193908+00', NULL, '2026-12-25 16:53:18.285042+00', NULL, NULL, 0, 2, 'uploads/486804f8a0b044d9bab8bf9eb07e4ce2', 46, 'train.py', 'train.py', '[]', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.jobs VALUES (1, '3cc5d96798a3474abbb2e36a210c560a', 'done', 'verified', '2026-12-25 16:53:16.674349+00', '2026-12-25 16:53:16.913264+00', '2026-12-25 16:53:17.092305+00', NULL, NULL, 1, 5, 'uploads/3cc5d96798a3474abbb2e36a210c560a', 46, 'train.py', 'train.py', '[]', NULL, NULL, NULL, NULL, '{"schema":1,"verdict":"verified","reason":null,"reason_code":null,"entry":"train.py","patch":"--- a/train.py\r\n+++ b/train.py\r\n@@ -1 +1 @@\r\n-# caf�\r\n+# th�\r\n","patch_base64":"LS0tIGEvdHJhaW4ucHkNCisrKyBiL3RyYWluLnB5DQpAQCAtMSArMSBAQA0KLSMgY2Fm6Q0KKyMgdGjpDQo=","candidate":"","alternatives":[],"hazards":[],"edits":[],"attempts":[],"caveats":[],"notes":[],"checks":[],"losses":[],"substitutions":[],"output":"{\"files\": {\"train.py\": 46}, \"args\": [], \"patch\": null, \"traceback\": null, \"choose\": null, \"from_torch\": null, \"sandboxed\": false}","environment":{"gradmend":"","python":"","torch":"","device":"","sandbox":""}}');
INSERT INTO public.jobs VALUES (2, '16d328932afe43c98b265ea3fe377427', 'done', 'failed', '2026-12-25 16:53:17.213063+00', '2026-12-25 16:53:17.273323+00', '2026-12-25 16:53:17.435727+00', NULL, NULL, 1, 4, 'uploads/16d328932afe43c98b265ea3fe377427', 46, '训练.py', '训练.py', '["fail"]', NULL, NULL, NULL, NULL, '{"schema":1,"verdict":"failed","reason":"It never trains.","reason_code":"never_trains","entry":"","patch":"","patch_base64":null,"candidate":"","alternatives":[],"hazards":[],"edits":[],"attempts":[],"caveats":[],"notes":[],"checks":[],"losses":[],"substitutions":[],"output":"","environment":{"gradmend":"","python":"","torch":"","device":"","sandbox":""}}');
INSERT INTO public.jobs VALUES (3, '75437590c52040ff8ad2a2f23df7afe1', 'done', 'verified', '2026-12-25 16:53:17.552432+00', '2026-12-25 16:53:17.630487+00', '2026-12-25 16:53:17.737394+00', NULL, NULL, 1, 5, 'uploads/75437590c52040ff8ad2a2f23df7afe1', 46, 'train.py', 'train.py', '["hold", "."]', NULL, NULL, NULL, NULL, '{"schema":1,"verdict":"verified","reason":null,"reason_code":null,"entry":"train.py","patch":"--- a/train.py\r\n+++ b/train.py\r\n@@ -1 +1 @@\r\n-# caf�\r\n+# th�\r\n","patch_base64":"LS0tIGEvdHJhaW4ucHkNCisrKyBiL3RyYWluLnB5DQpAQCAtMSArMSBAQA0KLSMgY2Fm6Q0KKyMgdGjpDQo=","candidate":"","alternatives":[],"hazards":[],"edits":[],"attempts":[],"caveats":[],"notes":[],"checks":[],"losses":[],"substitutions":[],"output":"{\"files\": {\"train.py\": 46}, \"args\": [\"hold\", \".\"], \"patch\": null, \"traceback\": null, \"choose\": null, \"from_torch\": null, \"sandboxed\": false}","environment":{"gradmend":"","python":"","torch":"","device":"","sandbox":""}}');
INSERT INTO public.jobs VALUES (6, '5b63f2eebf46462bbda3403e88e54ad7', 'queued', NULL, '2026-12-25 16:53:18.361291+00', NULL, NULL, '2026-12-25 16:53:48.4001+00', NULL, 0, 1, 'uploads/5b63f2eebf46462bbda3403e88e54ad7', 128, 'gan.zip', 'main.py', '["-b", "a b"]', 'cut', '1.4', 'Error: é', '\x2d2d2d20612f6d61696e2e70790a2b2b2b20622f6d61696e2e70790a4040202d31202b312040400a2d78203d20310a2b78203d20320a', NULL);
INSERT INTO public.jobs VALUES (4, 'ba13d2ddf82e4f64b8468ef4df95ee48', 'running', NULL, '2026-12-25 16:53:17.625686+00', '2026-12-25 16:53:17.753127+00', NULL, '2026-12-25 16:53:49.000849+00', '29b2ded9ebd559973c14dd7d398ee4d9766abf0f5bd7988c0843d26e6164564e', 1, 3, 'uploads/ba13d2ddf82e4f64b8468ef4df95ee48', 46, 'train.py', 'train.py', '["hold", "gate-of-the-released-job"]', NULL, NULL, NULL, NULL, NULL);
SELECT pg_catalog.setval('public.jobs_number_seq', 6, true);
ALTER TABLE ONLY public.alembic_version
    ADD CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.blob_chunks
    ADD CONSTRAINT pk_blob_chunks PRIMARY KEY (key, "position");
ALTER TABLE ONLY public.job_events
    ADD CONSTRAINT pk_job_events PRIMARY KEY (job_id, number);
ALTER TABLE ONLY public.job_tokens
    ADD CONSTRAINT pk_job_tokens PRIMARY KEY (job_id, token_hash);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT pk_jobs PRIMARY KEY (number);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT uq_jobs_id UNIQUE (id);
CREATE INDEX ix_jobs_state_due_at ON public.jobs USING btree (state, due_at);
ALTER TABLE ONLY public.job_events
    ADD CONSTRAINT fk_job_events_job_id FOREIGN KEY (job_id) REFERENCES public.jobs(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.job_tokens
    ADD CONSTRAINT fk_job_tokens_job_id FOREIGN KEY (job_id) REFERENCES public.jobs(id) ON DELETE CASCADE;
