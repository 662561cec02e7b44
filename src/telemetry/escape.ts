const UNPRINTABLE = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

/** Spells out control and formatting characters, so that text from the cluster cannot drive a terminal. */
export function printable(text: string): string {
  // The escapes are JSON's, which lets a line of JSON pass through and keep its value.
  return text.replace(UNPRINTABLE, (character) =>
    character
      .split('')
      .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)
      .join(''),
  );
}
