import type { NamespacedName } from '../olm/types.ts';
import { printable } from '../telemetry/escape.ts';
import { labelOf } from './problems.ts';
import { COLUMNS, table } from './terminal.ts';

/** `rows` are the headings, one for each operator, and the totals. Names are shortened to fit, unless `wide`. */
export function operatorTable(
  operators: readonly NamespacedName[],
  [headings = [], ...figures]: readonly (readonly (string | number)[])[],
  wide: boolean,
): string[] {
  const rows = [headings.map((heading) => String(heading).toUpperCase()), ...figures];
  const taken = table(rows.map((row) => ['', ...row]))[0]?.length ?? 0;
  const labels = [
    'OPERATOR',
    ...operators.map((each) => fit(each, wide ? Infinity : COLUMNS - taken)),
    'total',
  ];
  return table(rows.map((row, index) => [labels[index] ?? '', ...row]));
}

/** The namespace gives way first, since the name says more. */
function fit(operator: NamespacedName, width: number): string {
  const label = printable(labelOf(operator));
  if (label.length <= width) return label;
  const room = width - '.../'.length - printable(operator.name).length;
  if (room >= 0) return `${label.slice(0, room)}.../${printable(operator.name)}`;
  return `.../${printable(operator.name).slice(0, width - '.../...'.length)}...`;
}
