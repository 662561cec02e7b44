import { canonicalJson } from './canonical.ts';
import { withoutStamp } from './classify.ts';
import { CLEANUP_FINALIZER, FIELD_MANAGER } from './names.ts';
import { contentOf } from './read.ts';
import { fieldsOf, type Content, type Fields, type Stored, type WantedCopy } from './types.ts';

export interface FieldChange {
  path: string;
  /** Abridged JSON; absent where that side has no such field. */
  wanted?: string;
  actual?: string;
  /** The field managers that own the actual value. Nobody owns a field that was removed. */
  managers: string[];
}

type Path = readonly (string | number)[];

const MAX_DEPTH = 32;
const MAX_VALUE_LENGTH = 120;

/** The fields in which a copy differs from what is wanted. */
export function diffCopy(wanted: WantedCopy, copy: Stored): FieldChange[] {
  const actual = contentOf(copy);
  if (wanted.stamp) actual.annotations = withoutStamp(actual.annotations);
  const stuck = copy.metadata.finalizers?.filter((finalizer) => finalizer === CLEANUP_FINALIZER) ?? [];
  const changes: FieldChange[] = [];
  const compare = (path: Path, a: unknown, b: unknown): void => {
    const [left, right] = [a, b].map((value) => (value === undefined ? undefined : canonicalJson(value)));
    if (left === right) return;
    if (path.length < MAX_DEPTH && Array.isArray(a) && Array.isArray(b) && a.length === b.length) {
      a.forEach((item, index) => compare([...path, index], item, b[index]));
    } else if (path.length < MAX_DEPTH && fieldsOf(a) === a && fieldsOf(b) === b) {
      const [from, to] = [new Map(Object.entries(fieldsOf(a))), new Map(Object.entries(fieldsOf(b)))];
      for (const key of new Set([...from.keys(), ...to.keys()]))
        compare([...path, key], from.get(key), to.get(key));
    } else {
      changes.push({
        path: format(path),
        wanted: abridge(left),
        actual: abridge(right),
        managers: managersOf(copy, path),
      });
    }
  };
  compare([], laidOut(wanted.content, []), laidOut(actual, stuck));
  return changes;
}

function laidOut({ labels, annotations, body, status }: Content, finalizers: string[]): Fields {
  return { metadata: { labels, annotations, finalizers }, ...body, status };
}

function abridge(json: string | undefined): string | undefined {
  // Going through a Buffer makes a copy; a slice would keep the whole value in memory.
  return json && json.length > MAX_VALUE_LENGTH
    ? `${Buffer.from(json.slice(0, MAX_VALUE_LENGTH)).toString()}...`
    : json;
}

function format(path: Path): string {
  const step = (key: string | number): string =>
    typeof key === 'string' && /^[A-Za-z_]\w*$/.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`;
  return path.map(step).join('').replace(/^\./, '');
}

/** Follows a path through managedFields, where a list is owned whole. */
function managersOf({ metadata }: Stored, path: Path): string[] {
  const owns = (fields: unknown): boolean => {
    let node = fields;
    for (const key of path) {
      if (typeof key === 'number') return true;
      node = fieldsOf(node)[`f:${key}`];
      if (node === undefined) return false;
    }
    return true;
  };
  const managers = metadata.managedFields
    ?.filter(({ fieldsV1 }) => owns(fieldsV1))
    .map(({ manager }) => manager ?? '');
  const others = managers?.filter((manager) => manager !== FIELD_MANAGER) ?? [];
  return [...new Set(others.length > 0 ? others : managers)];
}
