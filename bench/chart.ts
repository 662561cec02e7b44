import { formatBytes } from '../src/cli/terminal.ts';
import { formatSeconds, HEADLINES, type Headline, type Results } from './results.ts';

const PANEL_WIDTH = 420;
const LABEL_WIDTH = 120;
const BAR_WIDTH = 210;
const ROW_HEIGHT = 20;
const MARGIN = 20;
const COLOURS = { ours: '#1a7f64', olm: '#b4532a', floor: '#8c959f' };

function text(x: number, y: number, content: string, attributes = ''): string {
  const escaped = content.replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);
  return `<text x="${x}" y="${y}"${attributes}>${escaped}</text>`;
}

function panel({ title, of, unit }: Headline, { subjects }: Results, x: number, y: number): string[] {
  const bars = subjects.flatMap((subject) =>
    of(subject) === undefined ? [] : [{ subject, value: of(subject) ?? 0 }],
  );
  const longest = Math.max(...bars.map(({ value }) => value));
  const drawn = bars.flatMap(({ subject, value }, index) => {
    const top = y + 10 + index * ROW_HEIGHT;
    const width = Math.max(1, Math.round((value / longest) * BAR_WIDTH));
    return [
      text(x, top + 12, subject.name),
      `<rect x="${x + LABEL_WIDTH}" y="${top}" width="${width}" height="15" fill="${COLOURS[subject.kind]}"/>`,
      text(
        x + LABEL_WIDTH + width + 6,
        top + 12,
        unit === 'bytes' ? formatBytes(value) : formatSeconds(value),
      ),
    ];
  });
  return [text(x, y, title, ' font-weight="bold"'), ...drawn];
}

/** The headline figures as bars, two panels to a row. */
export function chart(results: Results): string {
  const shown = HEADLINES.filter(({ of }) => results.subjects.some((subject) => of(subject)));
  const panelHeight = 40 + results.subjects.length * ROW_HEIGHT;
  const [width, height] = [2 * PANEL_WIDTH + MARGIN, 50 + Math.ceil(shown.length / 2) * panelHeight];
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" width="${width}" font-family="sans-serif" font-size="13" fill="#1f2328">`,
    `<rect width="${width}" height="${height}" fill="#fff"/>`,
    text(
      MARGIN,
      28,
      `${results.copies.toLocaleString('en')} copies; shorter is better`,
      ' font-size="16" font-weight="bold"',
    ),
    ...shown.flatMap((headline, index) =>
      panel(headline, results, MARGIN + (index % 2) * PANEL_WIDTH, 60 + Math.floor(index / 2) * panelHeight),
    ),
    '</svg>\n',
  ].join('\n');
}
