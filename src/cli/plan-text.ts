import { ACTIONS, type Changes, type PlanReport } from '../inspect/plan.ts';
import type { NamespacedName } from '../olm/types.ts';
import { formatBytes, some, table } from './terminal.ts';

const COUNTS = ['create', 'update', 'delete', 'unchanged'] as const;

/** An orphan may have lost the name of its primary's namespace. */
export function operatorName({ namespace, name }: NamespacedName): string {
  return `${namespace || '?'}/${name}`;
}

/** The plan as a person reads it. */
export function planText({ afterSwitch, operators, totals, warnings, notes }: PlanReport): string[] {
  const row = (label: string, changes: Changes): (string | number)[] => [
    label,
    ...COUNTS.map((count) => changes[count]),
    formatBytes(changes.bytesBefore),
    formatBytes(changes.bytesAfter),
  ];
  const rows = [
    ['OPERATOR', ...COUNTS.map((count) => count.toUpperCase()), 'BEFORE', 'AFTER'],
    ...operators.map((operator) => row(operatorName(operator), operator)),
    row('total', totals),
  ];
  const samples = ACTIONS.flatMap((action) =>
    operators
      .filter((operator) => operator[action] > 0)
      .map((each) => `${operatorName(each)}: ${action} in ${some(each.samples[action], each[action])}`),
  );
  const sections = [
    operators.length > 0 ? table(rows) : [],
    samples.length > 0 ? samples : ['No copy would change.'],
    afterSwitch
      ? [
          "This is the state once OLM's copying is off. OLM then deletes its copies;",
          'one that csv-sync makes again counts as an update.',
        ]
      : [],
    [...warnings.map((warning) => `warning: ${warning}`), ...notes.map((note) => `note: ${note}`)],
  ];
  return sections.flatMap((lines) => (lines.length > 0 ? ['', ...lines] : [])).slice(1);
}
