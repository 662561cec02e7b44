import { keyOf } from '../olm/names.ts';
import type { LoggedWrite } from './audit-log.ts';

interface Client {
  user: string;
  userAgent: string;
}

/** One client that writes the same CSVs again and again. This is part of the JSON of `writes`. */
export interface Loop extends Client {
  /** docs/audit-logs.md gives the sign of each. */
  cause: 'content' | 'contested' | 'status' | 'refused';
  csvs: number;
  writes: number;
  /** The CSV that it wrote most. */
  worst: { namespace: string; name: string; writes: number };
}

/** OLM writes a primary about ten times to install it, twice to its content, and a copy's content once. */
const MIN_WRITES = 40;
const MIN_CONTENT_WRITES = 10;
/** Enough where several CSVs of one name have as many, since at most one of them is the primary. */
const MIN_COPY_WRITES = 5;
/** The slowest loop turns at OLM's resync. */
const RESYNC_MS = 5 * 60_000;
/** How long a log must be for that loop to show. */
export const SLOWEST_LOOP_MS = (MIN_COPY_WRITES + 1) * RESYNC_MS;
const MAX_TRACKED = 250_000;

interface History {
  writes: number;
  /** Accepted, and not to the status. */
  content: number;
  refused: number;
  first: number;
  last: number;
}

interface Suspect extends History {
  client: Client;
  namespace: string;
  name: string;
}

/** Goes by counts and by first and last times, so the order of lines and files does not matter. */
export class LoopFinder {
  /** There were more CSVs than are followed. */
  overflowed = false;
  /** By client, then by `namespace/name`. */
  readonly #clients = new Map<Client, Map<string, History>>();
  #tracked = 0;

  /** `client` must be the same object for all of one client's writes. */
  add(client: Client, write: LoggedWrite): void {
    if (write.name === '') return;
    const csvs = this.#clients.get(client) ?? new Map<string, History>();
    this.#clients.set(client, csvs);
    let history = csvs.get(keyOf(write));
    if (!history) {
      this.overflowed ||= this.#tracked === MAX_TRACKED;
      if (this.overflowed) return;
      this.#tracked++;
      history = { writes: 0, content: 0, refused: 0, first: write.time, last: write.time };
      csvs.set(keyOf(write), history);
    }
    history.writes++;
    if ((write.code ?? 0) >= 400) history.refused++;
    else if (write.subresource === '') history.content++;
    history.first = Math.min(history.first, write.time);
    history.last = Math.max(history.last, write.time);
  }

  /** The busiest first. */
  loops(): Loop[] {
    const byName = new Map<string, Suspect[]>();
    for (const [client, csvs] of this.#clients) {
      for (const [key, history] of csvs) {
        const [namespace = '', name = ''] = key.split('/');
        append(byName, name, { ...history, client, namespace, name });
      }
    }
    const byClient = new Map<Client, (Suspect & Pick<Loop, 'cause'>)[]>();
    for (const namesakes of byName.values())
      for (const hot of hotAmong(namesakes)) append(byClient, hot.client, hot);

    const loops = [...byClient].map(([{ user, userAgent }, hot]): Loop => {
      const { cause, namespace, name, writes } = hot.reduce((a, b) =>
        b.writes > a.writes || (b.writes === a.writes && keyOf(b) < keyOf(a)) ? b : a,
      );
      const total = hot.reduce((sum, each) => sum + each.writes, 0);
      return { user, userAgent, cause, csvs: hot.length, writes: total, worst: { namespace, name, writes } };
    });
    return loops.sort(
      (a, b) => b.writes - a.writes || (a.user + a.userAgent < b.user + b.userAgent ? -1 : 1),
    );
  }
}

function append<K, V>(lists: Map<K, V[]>, key: K, value: V): void {
  if (!lists.get(key)?.push(value)) lists.set(key, [value]);
}

/** Judges the CSVs of one name together, because a change to any of them is a reason to write the others. */
function hotAmong(namesakes: Suspect[]): (Suspect & Pick<Loop, 'cause'>)[] {
  const [most] = namesakes.sort((a, b) => b.content - a.content);
  const rival = namesakes.find(({ client }) => client !== most?.client);
  const unprompted = ({ client, content }: Suspect): boolean =>
    content - ((client === most?.client ? rival : most)?.content ?? 0) >= MIN_COPY_WRITES;
  const steady = namesakes.filter(({ writes, first, last }) => last - first <= writes * 2 * RESYNC_MS);
  const needed = steady.filter(unprompted).length > 1 ? MIN_COPY_WRITES : MIN_CONTENT_WRITES;
  const causeOf = (each: Suspect): Loop['cause'] | undefined => {
    if (unprompted(each) && each.content >= needed) return 'content';
    if (each.content >= MIN_CONTENT_WRITES) return 'contested';
    if (each.writes >= MIN_WRITES) return each.refused > each.writes / 2 ? 'refused' : 'status';
    return undefined;
  };
  return steady.flatMap((each) => {
    const cause = causeOf(each);
    return cause ? [{ ...each, cause }] : [];
  });
}
