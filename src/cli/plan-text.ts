import { ACTIONS, type Changes, type PlanReport } from '../inspect/plan.ts';
import { operatorTable } from './operator-table.ts';
import { labelOf } from './problems.ts';
import { formatBytes, hanging, some } from './terminal.ts';

/** The plan as a person reads it: in 80 columns, unless it is `wide`. */
export function planText(report: PlanReport, wide = false): string[] {
  const { afterSwitch, operators, totals, unjudged, warnings, notes } = report;
  const counts = ['create', 'update', 'delete', ...(wide ? (['unchanged'] as const) : [])] as const;
  const cells = (changes: Changes): (string | number)[] => [
    ...counts.map((count) => changes[count]),
    formatBytes(changes.bytesBefore),
    formatBytes(changes.bytesAfter),
  ];
  const rows = [[...counts, 'before', 'after'], ...operators.map(cells), cells(totals)];
  const samples = ACTIONS.flatMap((action) =>
    operators
      .filter((operator) => operator[action] > 0)
      .map((each) => `${labelOf(each)}: ${action} in ${some(each.samples[action], each[action])}`),
  );
  const sections = [
    operators.length > 0 ? operatorTable(operators, rows, wide) : [],
    samples.length > 0 || unjudged > 0 ? samples : ['No copy would change.'],
    afterSwitch
      ? [
          "This is the state once OLM's copying is off. OLM then deletes its copies;",
          'one that csv-sync makes again counts as an update.',
        ]
      : [],
    [...warnings.map((warning) => `warning: ${warning}`), ...notes.map((note) => `note: ${note}`)],
  ];
  const lines = sections.flatMap((section) => (section.length > 0 ? ['', ...section] : [])).slice(1);
  return wide ? lines : lines.flatMap(hanging);
}
