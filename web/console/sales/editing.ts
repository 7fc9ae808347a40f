type Keys<Value, Kind> = { [Key in keyof Value]-?: Value[Key] extends Kind ? Key : never }[keyof Value] &
  string;
type OnInput = (event: Event) => void;

export interface Editing<Value> {
  value: Value;
  change(changes: Partial<Value>): void;
  /** The attributes that tie a control to one field. */
  text(key: Keys<Value, string>): { name: string; value: string; onInput: OnInput };
  flag(key: Keys<Value, boolean>): { name: string; checked: boolean; onInput: OnInput };
}

/** With `path`, each control has the API's name for its field, so an error can be shown at the right control. */
export function editing<Value>(value: Value, set: (value: Value) => void, path = ''): Editing<Value> {
  const change = (changes: Partial<Value>): void => set({ ...value, ...changes });
  const follow =
    (key: string, property: 'value' | 'checked'): OnInput =>
    ({ currentTarget }) =>
      change({ [key]: (currentTarget as HTMLInputElement)[property] } as Partial<Value>);
  return {
    value,
    change,
    text: (key) => ({ name: path + key, value: value[key] as string, onInput: follow(key, 'value') }),
    flag: (key) => ({ name: path + key, checked: value[key] as boolean, onInput: follow(key, 'checked') }),
  };
}

export function editingEach<Entry>(
  entries: Entry[],
  set: (entries: Entry[]) => void,
  pathOf: (index: number) => string,
): (Editing<Entry> & { remove(): void })[] {
  return entries.map((entry, index) => ({
    ...editing(
      entry,
      (changed) => set(entries.map((other, at) => (at === index ? changed : other))),
      pathOf(index),
    ),
    remove: () => set(entries.filter((_other, at) => at !== index)),
  }));
}
