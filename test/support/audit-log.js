import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll } from 'vitest';
import { writeFiles } from './dumps.js';

/** The flags that make an API server log every stage of every request, with bodies where `rules` say so. */
export function useAuditLog(rules = []) {
  const dir = mkdtempSync(join(tmpdir(), 'csv-sync-audit-'));
  afterAll(() => rmSync(dir, { recursive: true, force: true }));
  const policy = { apiVersion: 'audit.k8s.io/v1', kind: 'Policy', rules: [...rules, { level: 'Metadata' }] };
  const path = join(dir, 'audit.log');
  return {
    path,
    flags() {
      writeFiles(dir, { 'policy.json': JSON.stringify(policy) });
      return { 'audit-policy-file': join(dir, 'policy.json'), 'audit-log-path': path };
    },
    /** The whole lines so far. */
    text() {
      const text = readFileSync(path, 'utf8');
      return text.slice(0, text.lastIndexOf('\n') + 1);
    },
  };
}
