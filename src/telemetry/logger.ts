import { pino, stdTimeFunctions, type Logger } from 'pino';
import { printable } from './escape.ts';

export const LOG_LEVELS = ['debug', 'info', 'warn', 'error'] as const;
export const LOG_FORMATS = ['json', 'pretty'] as const;

export interface LogOptions {
  logLevel: (typeof LOG_LEVELS)[number];
  logFormat: (typeof LOG_FORMATS)[number];
}

export function createLogger({ logLevel, logFormat }: LogOptions, write: (text: string) => void): Logger {
  const render = logFormat === 'pretty' ? pretty : (line: string): string => line.trimEnd();
  return pino(
    {
      level: logLevel,
      base: null,
      timestamp: stdTimeFunctions.isoTime,
      formatters: { level: (level) => ({ level }) },
    },
    { write: (line) => write(`${printable(render(line))}\n`) },
  );
}

function pretty(line: string): string {
  const { level, time, msg, ...fields } = JSON.parse(line) as { level: string; time: string; msg: string };
  const pairs = Object.entries(fields).map(([key, value]) => {
    const plain = typeof value === 'string' && /^[^\s"=]+$/.test(value);
    return ` ${key}=${plain ? value : JSON.stringify(value)}`;
  });
  return `${time.slice(11, 23)} ${level.toUpperCase().padEnd(5)} ${msg}${pairs.join('')}`;
}
