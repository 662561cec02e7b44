import { readFileSync } from 'node:fs';

export interface Usage {
  cpuSeconds: number;
  peakRssBytes: number;
}

/** Fixed at 100 on every Linux that Node runs on. */
const TICKS_PER_SECOND = 100;

/** What a running process has used since it started. Undefined where there is no /proc. */
export function usageOf(pid: number | undefined): Usage | undefined {
  if (pid === undefined || process.platform !== 'linux') return undefined;
  const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
  const [user = 0, system = 0] = stat
    .slice(stat.lastIndexOf(')') + 2)
    .split(' ')
    .slice(11, 13)
    .map(Number);
  const peakKib = Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]);
  return { cpuSeconds: (user + system) / TICKS_PER_SECOND, peakRssBytes: peakKib * 1024 };
}
