/** JSON.stringify recurses, and the API server stores nesting deep enough to overflow its stack. */
const NATIVE_DEPTH = 200;

/** JSON with the keys of every object in order, so that equal values give equal text. */
export function canonicalJson(value: unknown): string {
  // The API server sends keys in order, so nearly everything takes the native path.
  return isOrdered(value, 0) ? JSON.stringify(value) : writeOrdered(value);
}

function isOrdered(value: unknown, depth: number): boolean {
  if (typeof value !== 'object' || value === null) return typeof value !== 'bigint';
  if (depth > NATIVE_DEPTH) return false;
  if (Array.isArray(value)) return value.every((item) => isOrdered(item, depth + 1));
  let previous = '';
  for (const key in value) {
    if (key < previous || !isOrdered((value as Record<string, unknown>)[key], depth + 1)) return false;
    previous = key;
  }
  return true;
}

function scalar(value: unknown): string {
  return typeof value === 'bigint' ? String(value) : JSON.stringify(value);
}

function writeOrdered(root: unknown): string {
  const written: string[] = [];
  /** Finished text, or containers still to open, last first. */
  const todo: (string | object)[] = [];
  const push = (value: unknown): number =>
    todo.push(typeof value === 'object' && value !== null ? value : scalar(value));
  push(root);
  for (let next = todo.pop(); next !== undefined; next = todo.pop()) {
    if (typeof next === 'string') {
      written.push(next);
    } else if (Array.isArray(next)) {
      written.push('[');
      todo.push(']');
      for (let index = next.length - 1; index >= 0; index--) {
        push(next[index]);
        if (index > 0) todo.push(',');
      }
    } else {
      written.push('{');
      todo.push('}');
      const entries = Object.entries(next).filter(([, value]) => value !== undefined);
      entries.sort(([a], [b]) => (a < b ? 1 : -1));
      entries.forEach(([key, value], index) => {
        push(value);
        todo.push(`${index < entries.length - 1 ? ',' : ''}${JSON.stringify(key)}:`);
      });
    }
  }
  return written.join('');
}
