// Keeping up with one conversation. Events say that something changed, and the server says where
// that leaves things, so none of the engine's rules is repeated here.

import { useMemo, useState } from "preact/hooks";
import { useLoad, useTask } from "../server/hooks.js";
import { ask } from "../server/requests.js";
import { changes, eventsFor, eventsForAllSeats, followEvents } from "../server/streams.js";
import { useCaller } from "../shell/caller.js";
import { useObserved } from "../ui/observable.js";
import { Log } from "./transcript/log.js";

/** The conversation, its open questions, and its `cast`: the speakers of the version that it is on. */
export function useSituation(id, lastSeq) {
  async function load(signal, earlier) {
    const situation = await ask("situation", { conversation_id: id }, signal);
    const isSameGraph = earlier?.cast.version === situation.conversation.graph_version;
    const cast = isSameGraph ? earlier.cast : await ask("speakers", { conversation_id: id }, signal);
    return { ...situation, cast };
  }
  // A viewer is not sent every event, and none tells of a deletion, so any change is a reason to look.
  return useLoad(load, [id], `${lastSeq} ${useObserved(changes)}`);
}

/**
 * What `viewer` has heard. "" is the operator for a key, and all of their seats for a person.
 * It is drawn again at most once a frame, however fast events come.
 */
export function useLog(id, viewer, onStored) {
  const source = useCaller().author && !viewer ? eventsForAllSeats(id) : eventsFor(id, viewer);
  const log = useMemo(() => new Log(), [id, viewer]);
  const [, redraw] = useState(0);
  const [failure, setFailure] = useState({});
  useTask((signal) => {
    if (viewer === undefined) return;
    let frame = 0;
    const changed = () => {
      frame ||= requestAnimationFrame(() => {
        frame = 0;
        redraw((count) => count + 1);
        onStored(log);
      });
    };
    const onConnect = () => (log.dropPreviews(), changed()); // the server sends each again from its start
    const onEvent = (event) => (log.add(event), changed());
    followEvents(source, signal, { onConnect, onEvent }).catch((error) => setFailure({ log, error }));
  }, [log]);
  return { log, error: failure.log === log ? failure.error : undefined };
}
