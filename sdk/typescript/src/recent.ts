/** More than the greatest capacity of a host. */
const remembered = 1 << 14;

/** The latest keys. The daemon does not send again what is closed, so only one that was on its way needs recognising. */
export class Recent {
  readonly #keys = new Set<string>();

  has(key: string): boolean {
    return this.#keys.has(key);
  }

  add(key: string): void {
    const [oldest = ""] = this.#keys.add(key);
    if (this.#keys.size > remembered) this.#keys.delete(oldest);
  }
}
