import type { Writable } from 'node:stream';
import { pino, stdTimeFunctions, type Logger } from 'pino';
import { printable } from './escape.ts';

export const LOG_LEVELS = ['debug', 'info', 'warn', 'error'] as const;
export const LOG_FORMATS = ['json', 'pretty'] as const;

export interface LogOptions {
  logLevel: (typeof LOG_LEVELS)[number];
  logFormat: (typeof LOG_FORMATS)[number];
}

/** Lines that wait for a reader that has stalled may take this much. Later ones are dropped. */
const MAX_WAITING_BYTES = 1024 * 1024;

/** A log that cannot be written never stops the program. Once it can be, it says how many lines were lost. */
export async function createLogger({ logLevel, logFormat }: LogOptions, output: Writable): Promise<Logger> {
  const render = logFormat === 'pretty' ? await prettifier() : (line: string): string => line;
  let lost = 0;
  const written = (error?: Error | null): void => {
    if (error) lost++;
    if (error || lost === 0 || output.writableLength > 0) return;
    const lines = lost;
    lost = 0;
    log.error({ lines }, 'the log could not be written, and some lines are lost');
  };
  const write = (line: string): void => {
    if (output.writableLength > MAX_WAITING_BYTES) lost++;
    else output.write(`${printable(render(line).trimEnd())}\n`, written);
  };
  output.on('error', () => undefined);
  const log: Logger = pino(
    {
      level: logLevel,
      base: null,
      timestamp: stdTimeFunctions.isoTime,
      formatters: { level: (level) => ({ level }) },
    },
    { write },
  );
  return log;
}

async function prettifier(): Promise<(line: string) => string> {
  const { prettyFactory } = await import('pino-pretty');
  // Without errorLikeObjectKeys, a field named "error" stays on the line.
  return prettyFactory({ colorize: false, singleLine: true, errorLikeObjectKeys: [] });
}
