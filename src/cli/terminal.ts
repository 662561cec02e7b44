import { printable } from '../telemetry/escape.ts';

/** Every line that a command prints goes through here or `complain`, since most hold text from the cluster. */
export function print(...lines: string[]): void {
  process.stdout.write(lines.map((line) => `${printable(line)}\n`).join(''));
}

export function complain(line: string): void {
  process.stderr.write(`${printable(line)}\n`);
}

/** One line on a terminal that rewrites itself, and nothing when the output goes elsewhere. */
export class Progress {
  #shownAt = -Infinity;

  show(line: string): void {
    if (!process.stderr.isTTY || performance.now() - this.#shownAt < 100) return;
    this.#shownAt = performance.now();
    process.stderr.write(`\r\x1b[K${printable(line).slice(0, (process.stderr.columns || 80) - 1)}`);
  }

  clear(): void {
    if (this.#shownAt > -Infinity) process.stderr.write('\r\x1b[K');
    this.#shownAt = -Infinity;
  }
}

/** Columns of text, the first to the left and the others to the right. */
export function table(rows: readonly (readonly (string | number)[])[]): string[] {
  const cells = rows.map((row) => row.map((cell) => printable(String(cell))));
  const widths = (cells[0] ?? []).map((_, column) =>
    cells.reduce((max, row) => Math.max(max, row[column]?.length ?? 0), 0),
  );
  const pad = (cell: string, column: number): string =>
    column === 0 ? cell.padEnd(widths[0] ?? 0) : cell.padStart(widths[column] ?? 0);
  return cells.map((row) => row.map(pad).join('  ').trimEnd());
}

export function formatBytes(bytes: number): string {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return power === 0 ? `${bytes} B` : `${(bytes / 1024 ** power).toFixed(1)} ${'KMG'.charAt(power - 1)}iB`;
}

/** The first few of a list, and how many more there are. */
export function some(items: readonly string[], total = items.length): string {
  const shown = items.slice(0, 5);
  return shown.join(', ') + (total > shown.length ? ` and ${total - shown.length} more` : '');
}
