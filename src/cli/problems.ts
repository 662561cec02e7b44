import type { Standing } from '../inspect/inspect.ts';
import { some } from './terminal.ts';

const PHRASES = {
  missing: 'missing in',
  drifted: 'drifted in',
  orphaned: 'orphaned in',
  conflict: 'name taken by another CSV in',
} as const;

/** A line for each way in which a primary's copies are not right. */
export function describeProblems({ namespace, name, held, namespaces, copies }: Standing): string[] {
  const lines = held ? [`held (${held.reason}): ${held.message}`] : [];
  for (const [state, phrase] of Object.entries(PHRASES) as [keyof typeof PHRASES, string][]) {
    if (namespaces[state].length > 0) lines.push(`${phrase} ${some(namespaces[state])}`);
  }
  if (copies.settling > 0) lines.push(`${copies.settling} copies wait for its status to settle`);
  return lines.map((line) => `${namespace || '?'}/${name}: ${line}`);
}
