import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { exec, ROOT, scratchDir } from '../support/cli.js';

test('without OLM, the whole-cluster benchmark compares verified states with full copies', async () => {
  const out = scratchDir();
  const flags = ['--states=minimal,full', '--namespaces=6', '--operators=2', '--pod-time=100ms'];
  const { code, stdout } = await exec(
    process.execPath,
    [join(ROOT, 'dist/bench.js'), '--cluster', '--out', out, ...flags],
    { env: { OLM_BIN: '', OLM_CRDS_DIR: '', CSV_CORPUS_DIR: '' } },
  );
  expect([code, stdout]).toEqual([0, expect.stringContaining('full copies are the baseline')]);

  const { states, moves } = JSON.parse(readFileSync(join(out, 'results.json'), 'utf8'));
  const { minimal, full } = states;
  expect(moves).toMatchObject([
    { from: 'none', to: 'minimal', changes: 24 },
    { from: 'minimal', to: 'full', changes: 24 },
  ]);
  // Nothing for a passing state; a create, a status and a delete in each namespace for an upgrade.
  expect(minimal).toMatchObject({ restarts: { writes: 0 }, upgrade: { succeeded: 18 } });
  expect(full.restarts.succeeded).toBeGreaterThanOrEqual(6);
  expect(full.rest.listBytes).toBeGreaterThan(4 * minimal.rest.listBytes);
  expect(full.rest.etcdBytes).toBeGreaterThan(minimal.rest.etcdBytes);
  expect(minimal.rest.heapBytes).toBeGreaterThan(minimal.rest.liveHeapBytes);
  expect(readFileSync(join(out, 'chart.svg'), 'utf8')).toMatch(/One list of all CSVs[^]*× less/);
}, 180_000);
