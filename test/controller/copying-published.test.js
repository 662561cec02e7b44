import { describe, expect, test } from 'vitest';
import { crdsIn } from '../../src/sandbox/crds.ts';
import { corpusIn } from '../../src/sandbox/samples.ts';
import { isOrdinary, useCluster } from '../support/cluster.js';
import { copyingCases } from '../support/copying-cases.js';

const { OLM_CRDS_DIR, CSV_CORPUS_DIR } = process.env;

describe.skipIf(!OLM_CRDS_DIR || !CSV_CORPUS_DIR)(
  "OLM's CRDs and published CSVs (OLM_CRDS_DIR, CSV_CORPUS_DIR)",
  () => {
    const t = useCluster({ crds: () => crdsIn(OLM_CRDS_DIR) });
    const corpus = CSV_CORPUS_DIR ? corpusIn(CSV_CORPUS_DIR) : new Map();
    const csvs = [...corpus.values()];

    copyingCases(t, csvs.filter(isOrdinary));

    test('the CRD stores every full and slim copy as sent, and the standard five shrink to a tenth', async () => {
      const standard = ['argocd', 'cert-manager', 'strimzi', 'netobserv', 'etcd'].map(
        (file) => corpus.get(file).metadata.name,
      );
      const storedBytes = async (...flags) => {
        const { code, stdout } = await t.cli('audit', '-o', 'json', ...flags);
        expect(code).toBe(0);
        const operators = JSON.parse(stdout).operators.filter(({ name }) => standard.includes(name));
        return operators.reduce((sum, operator) => sum + operator.storedBytes, 0);
      };
      await t.scene({ csvs, spec: { targetNamespaces: ['a'] } });
      await t.expectWrites(2 * csvs.length, () => t.start());
      const full = await storedBytes();
      await t.controller.stop();
      await t.expectWrites(2 * csvs.length, () => t.start(['--slim']), { oracle: false });
      expect(await storedBytes('--slim')).toBeLessThanOrEqual(full / 10);
    });
  },
);
