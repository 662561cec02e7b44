import type { AuditReport, OperatorReport } from '../inspect/audit.ts';
import type { Sample } from '../inspect/sample.ts';
import { describeProblems } from './problems.ts';
import { formatBytes, some, table } from './terminal.ts';

const COUNTS = ['wanted', 'right', 'missing', 'drifted', 'orphaned', 'conflict', 'held'] as const;

const VERDICTS = {
  right: 'All is right.',
  wrong: 'Not all is right.',
  unknown: 'The copies are right, but the write rate is unknown.',
};

/** The report as a person reads it. */
export function auditText(report: AuditReport): string[] {
  const { operators, totals, subscriptions, sample, notes } = report;
  const row = (
    label: string,
    { copies, storedBytes, slimSavesBytes }: AuditReport['totals'],
  ): (string | number)[] => [
    label,
    ...COUNTS.map((count) => copies[count]),
    formatBytes(storedBytes),
    formatBytes(slimSavesBytes),
  ];
  const rows = [
    ['OPERATOR', ...COUNTS.map((count) => count.toUpperCase()), 'STORED', 'SLIM SAVES'],
    ...operators.map((operator) => row(`${operator.namespace || '?'}/${operator.name}`, operator)),
    row('total', totals),
  ];
  const sections = [
    operators.length > 0 ? table(rows) : ['There are no CSVs.'],
    operators.flatMap(describeProblems),
    ...operators.map(diffLines),
    subscriptions.map(
      ({ namespace, name, csv }) =>
        `Subscription ${namespace}/${name} takes the copy ${csv} for its installed CSV`,
    ),
    sample ? sampleLines(sample) : [],
    notes.map((note) => `note: ${note}`),
    [report.takeover === 'foreign' ? 'The copies could not be judged.' : VERDICTS[report.verdict]],
  ];
  return sections
    .filter((lines) => lines.length > 0)
    .flatMap((lines, index) => (index > 0 ? ['', ...lines] : lines));
}

function diffLines({ name, diffs = [], copies }: OperatorReport): string[] {
  const lines = diffs.flatMap(({ namespace, changes, moreChanges }) => [
    `${namespace}/${name}`,
    ...changes.map(({ path, wanted = 'absent', actual = 'absent', managers }) => {
      const by = managers.length > 0 ? ` (written by ${managers.join(', ')})` : '';
      return `  ${path}: is ${actual}, should be ${wanted}${by}`;
    }),
    ...(moreChanges > 0 ? [`  and ${moreChanges} more fields`] : []),
  ]);
  const rest = copies.drifted - diffs.length;
  return diffs.length > 0 && rest > 0 ? [...lines, `and ${rest} more drifted copies of ${name}`] : lines;
}

function sampleLines(sample: Sample): string[] {
  const { seconds, writes, changes, rewritten } = sample;
  const lines = [
    writes === null
      ? `In ${seconds} s a watch saw ${changes} changes to CSVs. The write rate is unknown: ${sample.unavailable ?? ''}`
      : `In ${seconds} s the API server counted ${writes} writes to CSVs (${sample.writesPerSecond ?? 0}/s), and a watch saw ${changes} changes.`,
  ];
  if (sample.wastedWrites)
    lines.push(`Something is hot-looping: ${sample.wastedWrites} writes changed nothing.`);
  if (rewritten.length > 0) lines.push(`Something is hot-looping: it keeps rewriting ${some(rewritten)}.`);
  if (sample.hotLoop === false) lines.push('No hot loop in that time.');
  if (writes !== null)
    lines.push('The counters cover one API server replica; writes that went to another are not in them.');
  return lines;
}
