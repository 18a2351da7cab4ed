//! A message and its parts.

use super::{DATA, Shape, Shape::*, TEXT};
use crate::Place;

pub const CONTENT: Shape = record! { parts: List(&PART), role: Word };

pub const PART: Shape = record! {
    text: TEXT,
    function_call: record! {
        id: Word, name: Word, args: ARGUMENTS, will_continue: Flag,
        partial_args: Unchecked(&List(&record! {
            json_path: Word, string_value: Payload(Place::ToolArguments, &Word), bool_value: Flag,
            number_value: Payload(Place::ToolArguments, &Float), will_continue: Flag,
        })),
    },
    function_response: record! {
        id: Word, name: Word, response: RESULT, will_continue: Flag, scheduling: Word,
        parts: List(&record! {
            inline_data: BLOB, file_data: FILE, media_processing: Unchecked(&Word), media_resolution: RESOLUTION,
            video_metadata: VIDEO, document_metadata: DOCUMENT, spreadsheet_metadata: SPREADSHEET,
            audio_metadata: AUDIO,
        }),
    },
    thought: Flag,
    thought_signature: Bytes,
    inline_data: BLOB,
    file_data: FILE,
    executable_code: record! { id: Word, language: Word, code: Payload(Place::ToolArguments, &Word) },
    code_execution_result: record! { id: Word, outcome: Word, output: Payload(Place::ToolResult, &Word) },
    // A tool that the model's provider ran.
    tool_call: record! { id: Word, tool_type: Word, tool_name: Word, args: ARGUMENTS },
    tool_response: record! { id: Word, tool_type: Word, response: RESULT },
    part_metadata: Payload(Place::Metadata, &AnyObject),
    audio_transcription: TRANSCRIPTION,
    media_processing: Unchecked(&Word),
    media_resolution: RESOLUTION,
    video_metadata: VIDEO,
    document_metadata: DOCUMENT,
    spreadsheet_metadata: SPREADSHEET,
    audio_metadata: AUDIO,
    speech_metadata: Unchecked(&record! { speaker: DATA, style: DATA }),
    image_metadata: Unchecked(&record! { reference_type: Word }),
};

pub const TRANSCRIPTION: Shape = record! {
    text: TEXT, finished: Flag, language_code: Word, speaker_label: Word, start_offset: Word, end_offset: Word,
    words: Unchecked(&List(&record! { word: TEXT, start_offset: Word, end_offset: Word })),
};

const ARGUMENTS: Shape = Payload(Place::ToolArguments, &AnyObject);
const RESULT: Shape = Payload(Place::ToolResult, &Outcome);
const BLOB: Shape = record! { mime_type: Word, data: Bytes, display_name: DATA };
const FILE: Shape = record! { file_uri: DATA, mime_type: Word, display_name: DATA };
const RESOLUTION: Shape = Unchecked(&record! { level: Word, num_tokens: Integer });
const AUDIO: Shape = Unchecked(&record! { start_offset: Word, end_offset: Word });
const VIDEO: Shape = Unchecked(&record! { start_offset: Word, end_offset: Word, fps: Float, content_layers: LAYERS });
const DOCUMENT: Shape = Unchecked(&record! { start_page: Integer, end_page: Integer, content_layers: LAYERS });
const SPREADSHEET: Shape = Unchecked(&record! { visible_cells: Word, sheet_index: Integer, content_layers: LAYERS });
const LAYERS: Shape = List(&Word);
