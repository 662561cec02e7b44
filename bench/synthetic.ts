import { randomUUID } from 'node:crypto';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { formatBytes, table } from '../src/cli/terminal.ts';
import { canonicalJson } from '../src/olm/canonical.ts';
import { readCsv } from '../src/olm/classify.ts';
import { Planner } from '../src/olm/planner.ts';
import { plainPolicy } from '../src/olm/policy.ts';
import { project } from '../src/olm/project.ts';
import { readGroup, readNamespace } from '../src/olm/read.ts';
import { FULL } from '../src/olm/shape.ts';
import { survey } from '../src/olm/survey.ts';
import type { Metadata, Primary, Stored } from '../src/olm/types.ts';
import { running, sampleCsv } from '../src/sandbox/samples.ts';
import { View } from '../src/view/view.ts';
import { csvTransform } from '../src/view/transform.ts';
import { formatSeconds } from './results.ts';

const OPERATORS = 20;

function heapUsed(): number {
  setFlagsFromString('--expose-gc');
  (runInNewContext('gc') as () => void)();
  return process.memoryUsage().heapUsed;
}

/** Parsed from text, so that no string is shared except by the transform's doing. */
function served(metadata: Partial<Metadata>, rest: string, version: number): Stored {
  const full = { uid: randomUUID(), resourceVersion: String(1e9 + version), generation: 1, ...metadata };
  return JSON.parse(`{"metadata":${JSON.stringify(full)},${rest}}`) as Stored;
}

function measure(records: number, paddingBytes: number): (string | number)[] {
  const view = new View();
  const transform = csvTransform();
  const namespaces = Array.from(
    { length: Math.ceil(records / OPERATORS) },
    (_, each) => `tenant-namespace-${each}`,
  );
  for (const name of namespaces) view.addNamespace(readNamespace(served({ name }, '"spec":{}', 0)));
  view.addGroup(readGroup(served({ name: 'global', namespace: 'operators' }, '"spec":{}', 0)));
  const templates = Array.from({ length: OPERATORS }, (_, each) => {
    const { metadata, spec, status } = running(sampleCsv(`operator-${each}`, paddingBytes), 'operators');
    const primary = readCsv(served(metadata, JSON.stringify({ spec, status }).slice(1, -1), 0)) as Primary;
    view.addCsv(primary);
    const { labels, annotations, body, ...rest } = project(primary, 'global', plainPolicy(), FULL).content;
    return {
      metadata: { name: primary.name, labels, annotations },
      rest: canonicalJson({ ...body, ...rest }).slice(1, -1),
    };
  });

  const heapBefore = heapUsed();
  const startedAt = performance.now();
  let copies = 0;
  for (const namespace of namespaces) {
    for (const { metadata, rest } of templates) {
      view.addCsv(transform(served({ ...metadata, namespace }, rest, copies++), undefined, 0));
    }
  }
  const readSeconds = (performance.now() - startedAt) / 1000;
  const perCopy = Math.round((heapUsed() - heapBefore) / copies);
  const plannedAt = performance.now();
  const right = survey(view, new Planner(plainPolicy()), { now: Date.now() }).reduce(
    (sum, { counts }) => sum + counts.right,
    0,
  );
  const planSeconds = (performance.now() - plannedAt) / 1000;
  if (right !== copies) throw new Error(`the planner found ${right} of ${copies} copies right`);
  const csvBytes = JSON.stringify(templates[0]).length;
  return [
    copies,
    formatBytes(csvBytes),
    formatSeconds(readSeconds),
    formatSeconds(planSeconds),
    `${perCopy} B`,
  ];
}

/** Records through the real transform, index and planner, with no server. */
export function synthetic(records: number): string[] {
  const rows = [
    measure(records / 100, 0),
    measure(records / 100, 200_000),
    measure(records / 10, 0),
    measure(records, 0),
  ];
  return [
    'In memory, with no API server:',
    ...table([['RECORDS', 'CSV SIZE', 'READ', 'PLAN ALL', 'HEAP PER COPY'], ...rows]),
  ];
}
