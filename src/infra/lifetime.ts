export type OnStop = (undo: () => unknown) => void;

export interface Stoppable {
  stop(): Promise<void>;
}

/** Starts something in steps, and undoes them in reverse: on `stop`, or at once if a later step fails. */
export async function startInSteps<T extends object>(
  start: (onStop: OnStop) => Promise<T>,
): Promise<T & Stoppable> {
  const undos: (() => unknown)[] = [];
  const stop = async (): Promise<void> => {
    for (let undo = undos.pop(); undo; undo = undos.pop()) await undo();
  };
  try {
    return { ...(await start((undo) => void undos.push(undo))), stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
